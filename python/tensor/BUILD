package(default_visibility = ["//python:__subpackages__"])

cc_library(
    name = "arguments",
    srcs = ["arguments.cc"],
    hdrs = ["arguments.h"],
    implementation_deps = [
        "//ir:error",
        "//python:array_object",
    ],
    deps = [
        "//array",
        "//ir:op",
        "//python:object",
        "@absl",
    ],
)

cc_library(
    name = "indexing",
    srcs = ["indexing.cc"],
    hdrs = ["indexing.h"],
    implementation_deps = [
        "//array/tensor:index",
        "//ir:error",
        "//python:array_object",
        "//python:coerce",
        "//python:function",
        "//python:pytree",
        "@absl",
    ],
    deps = ["//python:object"],
)

cc_library(
    name = "linear",
    srcs = ["linear.cc"],
    hdrs = ["linear.h"],
    implementation_deps = [
        ":arguments",
        "//ad:ops",
        "//array:convert",
        "//array/tensor:filter",
        "//array/tensor:matmul",
        "//ir:error",
        "//python:array_object",
        "//python:coerce",
        "//python:function",
    ],
    deps = ["//python:object"],
)

cc_library(
    name = "memory",
    srcs = ["memory.cc"],
    hdrs = ["memory.h"],
    implementation_deps = [
        ":arguments",
        "//ad:access",
        "//array/tensor:access",
        "//ir:error",
        "//ir/trace:memory",
        "//python:array_object",
        "//python:coerce",
        "//python:function",
        "//python:pytree",
        "@absl",
    ],
    deps = ["//python:object"],
)

cc_library(
    name = "reductions",
    srcs = ["reductions.cc"],
    hdrs = ["reductions.h"],
    implementation_deps = [
        ":arguments",
        "//array:convert",
        "//array:elementwise",
        "//array/tensor:reduce",
        "//array/tensor:scan",
        "//ir:error",
        "//python:array_object",
        "//python:coerce",
        "//python:function",
        "//python:pytree",
        "@absl",
    ],
    deps = ["//python:object"],
)

cc_library(
    name = "shapes",
    srcs = ["shapes.cc"],
    hdrs = ["shapes.h"],
    implementation_deps = [
        ":arguments",
        "//array/tensor:assemble",
        "//array/tensor:reshape",
        "//array/tensor:sort",
        "//array/tensor:view",
        "//ir:error",
        "//python:array_object",
        "//python:coerce",
        "//python:function",
        "//python:pytree",
    ],
    deps = ["//python:object"],
)
