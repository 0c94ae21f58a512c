package(default_visibility = ["//python:__subpackages__"])

cc_library(
    name = "operands",
    srcs = ["operands.cc"],
    hdrs = ["operands.h"],
    implementation_deps = [
        "//ir:error",
        "//python:coerce",
    ],
    deps = [
        "//ad:tape",
        "//array",
        "//array:array_type",
        "//ir:op",
        "//ir:scalar",
        "//ir/trace:builder",
        "//python:array_object",
        "//python:object",
        "@absl",
    ],
)

cc_library(
    name = "operators",
    srcs = ["operators.cc"],
    hdrs = ["operators.h"],
    implementation_deps = [
        ":operands",
        "//ad:ops",
        "//array:convert",
        "//array:elementwise",
        "//array:layout",
        "//array:rebind",
        "//array/algebra:arithmetic",
        "//array/algebra:matrix",
        "//array/tensor:reduce",
        "//backends/runtime:budget",
        "//ir:error",
        "//python:array_object",
        "//python:coerce",
        "//python:hooks",
        "//python/tensor:linear",
    ],
    deps = [
        "//ir:op",
        "//python:object",
    ],
)

cc_library(
    name = "items",
    srcs = ["items.cc"],
    hdrs = ["items.h"],
    implementation_deps = [
        "//array:convert",
        "//array:elementwise",
        "//array:layout",
        "//array:rebind",
        "//ir:error",
        "//python:array_object",
        "//python:coerce",
        "//python:hooks",
        "//python/tensor:indexing",
    ],
    deps = ["//python:object"],
)

cc_library(
    name = "attributes",
    srcs = ["attributes.cc"],
    hdrs = ["attributes.h"],
    implementation_deps = [
        "//array:convert",
        "//array:create",
        "//array:layout",
        "//array:serialize",
        "//array:text",
        "//array/algebra:matrix",
        "//array/tensor:reshape",
        "//array/tensor:view",
        "//ir:error",
        "//ir/trace:builder",
        "//python:array_object",
        "//python:coerce",
        "//python:function",
        "//python:hooks",
        "@absl",
    ],
    deps = ["//python:object"],
)

cc_library(
    name = "mathematics",
    srcs = ["mathematics.cc"],
    hdrs = ["mathematics.h"],
    implementation_deps = [
        ":operands",
        ":operators",
        "//ad:ops",
        "//array:convert",
        "//array:elementwise",
        "//array/algebra:arithmetic",
        "//array/algebra:matrix",
        "//ir:error",
        "//ir/trace:builder",
        "//python:array_object",
        "//python:coerce",
        "//python:function",
        "//python:pytree",
    ],
    deps = ["//python:object"],
)

cc_library(
    name = "creation",
    srcs = ["creation.cc"],
    hdrs = ["creation.h"],
    implementation_deps = [
        ":operands",
        "//ad:ops",
        "//array:convert",
        "//array:create",
        "//array:layout",
        "//array/tensor:reshape",
        "//backends/runtime:transfer",
        "//ir:error",
        "//ir/trace:builder",
        "//python:array_object",
        "//python:coerce",
        "//python:function",
        "//python:host_array",
        "//python:pytree",
    ],
    deps = ["//python:object"],
)

cc_library(
    name = "bind",
    srcs = ["bind.cc"],
    hdrs = ["bind.h"],
    implementation_deps = [
        ":attributes",
        ":creation",
        ":items",
        ":mathematics",
        ":operators",
        "//array:array_type",
        "//ir:error",
        "//python:array_object",
        "//python:coerce",
        "//python:function",
    ],
    deps = ["//python:object"],
)
