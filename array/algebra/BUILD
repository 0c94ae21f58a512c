package(default_visibility = [
    "//array:__subpackages__",
    "//python:__subpackages__",
])

cc_library(
    name = "matrix",
    srcs = ["matrix.cc"],
    hdrs = ["matrix.h"],
    implementation_deps = [
        "//array:convert",
        "//array:create",
        "//array:elementwise",
        "//ir:error",
        "@absl",
    ],
    deps = ["//array"],
)

cc_library(
    name = "hypercomplex",
    srcs = ["hypercomplex.cc"],
    hdrs = ["hypercomplex.h"],
    implementation_deps = [
        "//ad:ops",
        "//array:convert",
        "//array:elementwise",
    ],
    deps = [
        "//array",
        "//ir:op",
    ],
)

cc_library(
    name = "arithmetic",
    srcs = ["arithmetic.cc"],
    hdrs = ["arithmetic.h"],
    implementation_deps = [
        ":hypercomplex",
        ":matrix",
        "//ad:ops",
        "//array:convert",
        "//array:create",
        "//array:elementwise",
        "//ir:error",
    ],
    deps = [
        "//array",
        "//ir:op",
    ],
)
