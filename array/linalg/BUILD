package(default_visibility = [
    "//array:__subpackages__",
    "//capi:__pkg__",
    "//python:__subpackages__",
])

cc_library(
    name = "conjugate_gradients",
    srcs = ["conjugate_gradients.cc"],
    hdrs = ["conjugate_gradients.h"],
    implementation_deps = [
        "//ad/function:scan",
        "//ad/function:scan_body",
        "//ad/rules:memory",
        "//ad/rules:reduce",
        "//ad/tape:magnitude",
        "//ad/tape:ops",
        "//ad/tape:recording",
        "//ad/tape:references",
        "//ad/tape:rule",
        "//array/control:scan",
        "//array/core:convert",
        "//array/core:create",
        "//ir/base:error",
        "//ir/base:op",
        "//ir/base:ref",
        "//ir/base:type",
        "//ir/trace:builder",
        "@absl",
    ],
    deps = [
        "//array/control:state",
        "//array/core:array",
    ],
)

cc_library(
    name = "decompositions",
    srcs = ["decompositions.cc"],
    hdrs = ["decompositions.h"],
    implementation_deps = [
        ":derivative",
        ":factors",
        ":solve",
        "//ad/tape:ops",
        "//array/tensor:assemble",
        "//ir/base:op",
        "//ir/base:type",
    ],
    deps = [
        ":factor_types",
        ":matrices",
    ],
)

cc_library(
    name = "derivative",
    srcs = ["derivative.cc"],
    hdrs = ["derivative.h"],
    implementation_deps = [
        "//ad/tape:ops",
        "//ad/tape:rule",
        "//ir/base:op",
        "//ir/base:ref",
        "//ir/trace:builder",
        "@absl",
    ],
    deps = [
        ":matrices",
    ],
)

cc_library(
    name = "determinant",
    srcs = ["determinant.cc"],
    hdrs = ["determinant.h"],
    implementation_deps = [
        ":derivative",
        ":factors",
        ":solve",
        "//ad/tape:ops",
        "//array/algebra:matrix",
        "//ir/base:op",
        "//ir/base:type",
    ],
    deps = [
        ":matrices",
    ],
)

cc_library(
    name = "elimination",
    srcs = ["elimination.cc"],
    hdrs = ["elimination.h"],
    implementation_deps = [
        "//ad/tape:ops",
        "//ir/base:op",
    ],
    deps = [
        ":factor_types",
        ":matrices",
        "//ad/tape",
    ],
)

cc_library(
    name = "factor_types",
    hdrs = ["factor_types.h"],
    deps = [
        ":matrices",
    ],
)

cc_library(
    name = "factors",
    srcs = ["factors.cc"],
    hdrs = ["factors.h"],
    implementation_deps = [
        ":elimination",
        ":orthogonal",
        "//ad/tape:ops",
        "//array/tensor:view",
        "//ir/base:op",
        "//ir/base:routine",
        "//ir/trace:builder",
        "//ir/trace:memory",
    ],
    deps = [
        ":factor_types",
        ":matrices",
    ],
)

cc_library(
    name = "functions",
    srcs = ["functions.cc"],
    hdrs = ["functions.h"],
    implementation_deps = [
        ":decompositions",
        ":determinant",
        ":least_squares",
        ":matrices",
        ":operands",
        ":polar",
        ":solve",
        "//array/algebra:matrix",
        "//array/tensor:reduce",
        "//array/tensor:view",
        "//ir/base:error",
    ],
    deps = [
        ":factor_types",
        "//array/core:array",
        "@absl",
    ],
)

cc_library(
    name = "least_squares",
    srcs = ["least_squares.cc"],
    hdrs = ["least_squares.h"],
    implementation_deps = [
        ":decompositions",
        ":derivative",
        ":factors",
        "//ad/tape:ops",
        "//ir/base:op",
        "//ir/base:type",
    ],
    deps = [
        ":matrices",
    ],
)

cc_library(
    name = "matrices",
    srcs = ["matrices.cc"],
    hdrs = ["matrices.h"],
    implementation_deps = [
        "//ad/tape:ops",
        "//ad/tape:rule",
        "//array/core:array",
        "//array/tensor:matmul",
        "//array/tensor:reduce",
        "//array/tensor:view",
        "//ir/base:scalar",
        "//ir/trace:builder",
    ],
    deps = [
        "//ad/tape",
        "//ir/base:op",
        "//ir/base:type",
        "@absl",
    ],
)

cc_library(
    name = "operands",
    srcs = ["operands.cc"],
    hdrs = ["operands.h"],
    implementation_deps = [
        "//ad/tape:ops",
        "//array/core:convert",
        "//array/tensor:assemble",
        "//array/tensor:broadcast",
        "//array/tensor:components",
        "//array/tensor:view",
        "//ir/base:error",
        "//ir/base:type",
    ],
    deps = [
        ":matrices",
        "//array/core:array",
        "//array/core:array_type",
        "@absl",
    ],
)

cc_library(
    name = "orthogonal",
    srcs = ["orthogonal.cc"],
    hdrs = ["orthogonal.h"],
    implementation_deps = [
        ":elimination",
        "//ad/function:control_flow",
        "//ad/rules:length",
        "//ad/tape",
        "//ad/tape:magnitude",
        "//ad/tape:ops",
        "//ir/base:error",
        "//ir/base:op",
        "//ir/base:ref",
        "//ir/base:type",
        "//ir/trace:builder",
        "@absl",
    ],
    deps = [
        ":factor_types",
        ":matrices",
    ],
)

cc_library(
    name = "polar",
    srcs = ["polar.cc"],
    hdrs = ["polar.h"],
    implementation_deps = [
        ":decompositions",
        ":derivative",
        ":determinant",
        ":factors",
        ":solve",
        "//ad/tape:ops",
    ],
    deps = [
        ":matrices",
    ],
)

cc_library(
    name = "solve",
    srcs = ["solve.cc"],
    hdrs = ["solve.h"],
    implementation_deps = [
        ":derivative",
        ":factors",
    ],
    deps = [
        ":factor_types",
        ":matrices",
    ],
)

cc_test(
    name = "matrices_test",
    size = "small",
    srcs = ["matrices_test.cc"],
    deps = [
        ":decompositions",
        ":determinant",
        ":matrices",
        ":polar",
        ":solve",
        "//ad/tape",
        "//array/core:testing",
        "//ir/base:op",
        "@gtest",
    ],
)
