load("//tools:hot_code.bzl", "HOT_COPTS")

package(default_visibility = ["//python:__subpackages__"])

cc_library(
    name = "operands",
    srcs = ["operands.cc"],
    hdrs = ["operands.h"],
    copts = HOT_COPTS,
    implementation_deps = [
        "//ir/base:error",
        "//python/ext:coerce",
    ],
    deps = [
        "//ad/tape",
        "//array/core:array",
        "//array/core:array_type",
        "//array/core:layout",
        "//ir/base:op",
        "//ir/base:scalar",
        "//ir/trace:builder",
        "//python/ext:array_object",
        "//python/ext:object",
        "@absl",
    ],
)

cc_library(
    name = "operators",
    srcs = ["operators.cc"],
    hdrs = ["operators.h"],
    copts = HOT_COPTS,
    implementation_deps = [
        ":attributes",
        ":operands",
        "//ad/function:region",
        "//ad/tape:ops",
        "//array/algebra:arithmetic",
        "//array/algebra:matrix",
        "//array/core:convert",
        "//array/core:elementwise",
        "//array/core:layout",
        "//array/tensor:reduce",
        "//backends/runtime:budget",
        "//ir/base:error",
        "//python/ext:array_object",
        "//python/ext:call_errors",
        "//python/ext:coerce",
        "//python/ext:hooks",
        "//python/ext/tensor:linear",
    ],
    deps = [
        "//ir/base:op",
        "//python/ext:object",
    ],
)

cc_library(
    name = "items",
    srcs = ["items.cc"],
    hdrs = ["items.h"],
    implementation_deps = [
        "//ad/function:region",
        "//array/core:convert",
        "//array/core:elementwise",
        "//array/core:layout",
        "//ir/base:error",
        "//python/ext:array_object",
        "//python/ext:call_errors",
        "//python/ext:coerce",
        "//python/ext:hooks",
        "//python/ext/tensor:indexing",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "attributes",
    srcs = ["attributes.cc"],
    hdrs = ["attributes.h"],
    implementation_deps = [
        "//array/algebra:matrix",
        "//array/core:convert",
        "//array/core:create",
        "//array/core:layout",
        "//array/core:text",
        "//array/tensor:reshape",
        "//array/tensor:view",
        "//ir/base:error",
        "//ir/trace:builder",
        "//python/ext:array_object",
        "//python/ext:coerce",
        "//python/ext:hooks",
        "@absl",
    ],
    deps = [
        "//array/core:array",
        "//python/ext:object",
    ],
)

cc_library(
    name = "mathematics",
    srcs = ["mathematics.cc"],
    hdrs = ["mathematics.h"],
    implementation_deps = [
        ":operands",
        ":operators",
        "//ad/tape:ops",
        "//array/algebra:arithmetic",
        "//array/algebra:term",
        "//array/core:convert",
        "//array/core:elementwise",
        "//array/linalg:functions",
        "//ir/base:error",
        "//python/ext:array_object",
        "//python/ext:coerce",
        "//python/ext:function",
        "//python/ext:pytree",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "creation",
    srcs = ["creation.cc"],
    hdrs = ["creation.h"],
    implementation_deps = [
        ":operands",
        "//ad/tape:ops",
        "//array/core:convert",
        "//array/core:create",
        "//array/core:layout",
        "//array/tensor:reshape",
        "//backends/runtime:transfer",
        "//ir/base:error",
        "//ir/trace:builder",
        "//python/ext:array_object",
        "//python/ext:call_errors",
        "//python/ext:coerce",
        "//python/ext:host_array",
        "//python/ext:pytree",
    ],
    deps = [
        "//python/ext:object",
        "@absl",
    ],
)

cc_library(
    name = "bind",
    srcs = ["bind.cc"],
    hdrs = ["bind.h"],
    implementation_deps = [
        ":algebra",
        ":attributes",
        ":creation",
        ":items",
        ":mathematics",
        ":operators",
        "//array/core:array_type",
        "//array/core:convert",
        "//array/core:create",
        "//array/core:serialize",
        "//ir/base:error",
        "//python/ext:array_object",
        "//python/ext:casters",
        "//python/ext:coerce",
        "//python/ext:publish",
        "//python/ext:pytree",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "python_term",
    srcs = ["python_term.cc"],
    hdrs = ["python_term.h"],
    implementation_deps = [
        "//array/algebra:term",
        "//python/ext:array_object",
    ],
    deps = [
        "//ir/base:op",
        "//python/ext:object",
    ],
)

cc_library(
    name = "algebra",
    srcs = ["algebra.cc"],
    hdrs = ["algebra.h"],
    implementation_deps = [
        ":operands",
        ":python_term",
        "//array/algebra:formulas",
        "//array/algebra:geometry",
        "//array/algebra:polar",
        "//array/algebra:rotation",
        "//array/algebra:term",
        "//array/core:convert",
        "//array/linalg:functions",
        "//python/ext:array_object",
        "//python/ext:coerce",
        "//python/ext:function",
    ],
    deps = ["//python/ext:object"],
)
