# find_package(tracejit) reads this, and gives the target tracejit::tracejit.

if(NOT TARGET tracejit::tracejit)
  get_filename_component(_tracejit_package "${CMAKE_CURRENT_LIST_DIR}" DIRECTORY)
  add_library(tracejit::tracejit SHARED IMPORTED)
  set_target_properties(tracejit::tracejit PROPERTIES
    IMPORTED_LOCATION "${_tracejit_package}/libtracejit.so"
    IMPORTED_SONAME libtracejit.so
    INTERFACE_INCLUDE_DIRECTORIES "${_tracejit_package}/include"
    INTERFACE_COMPILE_FEATURES cxx_std_20)
  unset(_tracejit_package)
endif()
