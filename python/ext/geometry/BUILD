package(default_visibility = ["//python:__subpackages__"])

cc_library(
    name = "bind",
    srcs = ["bind.cc"],
    hdrs = ["bind.h"],
    implementation_deps = [
        "//array/geometry:grid",
        "//array/geometry:mesh",
        "//array/geometry:mesh_tables",
        "//python/ext:casters",
    ],
    deps = ["//python/ext:object"],
)
