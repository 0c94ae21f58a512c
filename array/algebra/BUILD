package(default_visibility = [
    "//array:__subpackages__",
    "//capi:__pkg__",
    "//python:__subpackages__",
])

cc_library(
    name = "matrix",
    srcs = ["matrix.cc"],
    hdrs = ["matrix.h"],
    implementation_deps = [
        "//ad/tape:ops",
        "//array/core:convert",
        "//array/core:create",
        "//array/core:elementwise",
        "//ir/base:error",
        "@absl",
    ],
    deps = [
        "//ad/tape",
        "//array/core:array",
    ],
)

cc_library(
    name = "hypercomplex",
    srcs = ["hypercomplex.cc"],
    hdrs = ["hypercomplex.h"],
    implementation_deps = [
        "//ad/rules:length",
        "//ad/tape:magnitude",
        "//ad/tape:ops",
        "//array/core:convert",
        "//array/core:elementwise",
        "//ir/base:error",
        "//ir/trace:fast_math",
        "@absl",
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
        "//array/core:gradient",
        "//ir/base:error",
    ],
    deps = [
        "//array/core:array",
        "//ir/base:op",
        "@absl",
    ],
)

cc_library(
    name = "modulo",
    srcs = ["modulo.cc"],
    hdrs = ["modulo.h"],
    implementation_deps = [
        "//ad/tape:ops",
        "//ir/base:scalar",
        "//ir/registry:graph",
        "//ir/trace:body",
        "//ir/trace:builder",
        "//ir/trace:copy_body",
        "//ir/trace:fast_math",
        "//ir/trace:memory",
    ],
    deps = [
        "//ad/tape",
    ],
)

cc_library(
    name = "term",
    srcs = ["term.cc"],
    hdrs = ["term.h"],
    implementation_deps = [
        ":arithmetic",
        "//ad/tape:recording",
        "//array/core:convert",
        "//array/core:create",
        "//array/core:elementwise",
        "//array/core:gradient",
        "//array/tensor:norm",
        "//array/tensor:reduce",
        "//ir/base:error",
        "//ir/base:scalar",
        "//ir/trace:builder",
    ],
    deps = [
        "//array/core:array",
        "//array/core:array_type",
        "//ir/base:op",
        "//ir/base:type",
        "@absl",
    ],
)

cc_library(
    name = "geometry",
    srcs = ["geometry.cc"],
    hdrs = ["geometry.h"],
    implementation_deps = [
        "//array/core:convert",
        "//ir/base:error",
    ],
    deps = [
        ":term",
        "//array/core:array",
        "//array/core:array_type",
        "@absl",
    ],
)

cc_library(
    name = "rotation",
    srcs = ["rotation.cc"],
    hdrs = ["rotation.h"],
    implementation_deps = [
        ":formulas",
        ":geometry",
        ":matrix",
        ":polar",
        "//array/core:convert",
        "//ir/base:error",
    ],
    deps = [
        ":term",
        "//array/core:array",
        "//array/core:array_type",
    ],
)

cc_library(
    name = "formulas",
    hdrs = ["formulas.h"],
    deps = [
        ":term",
        "//ir/base:op",
    ],
)

cc_test(
    name = "algebra_test",
    size = "small",
    srcs = ["algebra_test.cc"],
    deps = [
        ":formulas",
        ":geometry",
        ":rotation",
        ":term",
        "//ad/sweep:gradient",
        "//array/core:gradient",
        "//array/core:layout",
        "//ir/base:error",
        "//ir/base:scalar",
        "@gtest",
    ],
)

cc_library(
    name = "polar",
    srcs = ["polar.cc"],
    hdrs = ["polar.h"],
    deps = [
        ":formulas",
        ":geometry",
        ":matrix",
        ":term",
        "//array/core:array",
        "//array/core:convert",
        "@absl",
    ],
)
