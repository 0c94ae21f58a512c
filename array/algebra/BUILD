package(default_visibility = [
    "//array:__subpackages__",
    "//python:__subpackages__",
])

cc_library(
    name = "matrix",
    srcs = ["matrix.cc"],
    hdrs = ["matrix.h"],
    implementation_deps = [
        "//array/core:convert",
        "//array/core:create",
        "//array/core:elementwise",
        "//ir/base:error",
        "@absl",
    ],
    deps = ["//array/core:array"],
)

cc_library(
    name = "hypercomplex",
    srcs = ["hypercomplex.cc"],
    hdrs = ["hypercomplex.h"],
    implementation_deps = [
        "//ad/tape:ops",
        "//array/core:convert",
        "//array/core:elementwise",
    ],
    deps = [
        "//array/core:array",
        "//ir/base:op",
    ],
)

cc_library(
    name = "arithmetic",
    srcs = ["arithmetic.cc"],
    hdrs = ["arithmetic.h"],
    implementation_deps = [
        ":hypercomplex",
        ":matrix",
        "//ad/tape:ops",
        "//array/core:convert",
        "//array/core:create",
        "//array/core:elementwise",
        "//ir/base:error",
    ],
    deps = [
        "//array/core:array",
        "//ir/base:op",
    ],
)
