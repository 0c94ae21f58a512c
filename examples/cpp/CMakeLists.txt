# cmake -B build -Dtracejit_DIR="$(python -c 'import tracejit; print(tracejit.get_cmake_dir())')"
# cmake --build build && ctest --test-dir build

cmake_minimum_required(VERSION 3.20)
project(tracejit_example LANGUAGES CXX)
enable_testing()

find_package(tracejit 0.1 CONFIG REQUIRED)

# A program with no Python in it.
add_executable(recover_color recover_color.cc)
target_link_libraries(recover_color PRIVATE tracejit::tracejit)
add_test(NAME recover_color COMMAND recover_color)

# A module for the interpreter that has tracejit, pybind11 and PyTorch installed.
option(WITH_PYTHON "Build the pybind11 module too" ON)
if(WITH_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  execute_process(COMMAND ${Python_EXECUTABLE} -m pybind11 --cmakedir
    OUTPUT_VARIABLE pybind11_hint OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(pybind11 CONFIG REQUIRED HINTS "${pybind11_hint}")

  pybind11_add_module(renderer NO_EXTRAS module.cc)
  target_link_libraries(renderer PRIVATE tracejit::tracejit)
  add_test(NAME train COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/train.py)
  set_tests_properties(train PROPERTIES ENVIRONMENT PYTHONPATH=$<TARGET_FILE_DIR:renderer>)
endif()
