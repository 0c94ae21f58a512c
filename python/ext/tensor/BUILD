package(default_visibility = ["//python:__subpackages__"])

cc_library(
    name = "arguments",
    srcs = ["arguments.cc"],
    hdrs = ["arguments.h"],
    implementation_deps = [
        "//ir/base:error",
        "//python/ext:array_object",
    ],
    deps = [
        "//array/core:array",
        "//ir/base:op",
        "//python/ext:object",
        "@absl",
    ],
)

cc_library(
    name = "indexing",
    srcs = ["indexing.cc"],
    hdrs = ["indexing.h"],
    implementation_deps = [
        "//array/tensor:index",
        "//ir/base:error",
        "//python/ext:array_object",
        "//python/ext:coerce",
        "//python/ext:pytree",
        "@absl",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "linear",
    srcs = ["linear.cc"],
    hdrs = ["linear.h"],
    implementation_deps = [
        ":arguments",
        "//ad/tape:ops",
        "//array/core:convert",
        "//array/tensor:filter",
        "//array/tensor:matmul",
        "//ir/base:error",
        "//python/ext:array_object",
        "//python/ext:coerce",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "memory",
    srcs = ["memory.cc"],
    hdrs = ["memory.h"],
    implementation_deps = [
        ":arguments",
        "//ad/function:access",
        "//array/tensor:access",
        "//ir/base:error",
        "//ir/trace:memory",
        "//python/ext:array_object",
        "//python/ext:coerce",
        "//python/ext:function",
        "//python/ext:pytree",
        "@absl",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "reductions",
    srcs = ["reductions.cc"],
    hdrs = ["reductions.h"],
    implementation_deps = [
        ":arguments",
        "//array/core:convert",
        "//array/core:elementwise",
        "//array/tensor:norm",
        "//array/tensor:reduce",
        "//array/tensor:softmax",
        "//ir/base:error",
        "//python/ext:array_object",
        "//python/ext:coerce",
        "//python/ext:function",
        "//python/ext:pytree",
    ],
    deps = [
        "//array/tensor:scan",
        "//ir/base:op",
        "//python/ext:object",
        "@absl",
    ],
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
        "//ir/base:error",
        "//python/ext:array_object",
        "//python/ext:coerce",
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
        ":arguments",
        ":indexing",
        ":linear",
        ":memory",
        ":reductions",
        ":shapes",
        ":toolbox",
        "//python/ext:casters",
        "//python/ext:pytree",
    ],
    deps = [
        ":shifts",
        "//python/ext:object",
    ],
)

cc_library(
    name = "toolbox",
    srcs = ["toolbox.cc"],
    hdrs = ["toolbox.h"],
    implementation_deps = [
        ":arguments",
        "//array/algebra:modulo",
        "//array/core:elementwise",
        "//array/tensor:broadcast",
        "//array/tensor:einsum",
        "//array/tensor:search",
        "//array/tensor:shift",
        "//ir/base:error",
        "//python/ext:array_object",
        "//python/ext:coerce",
    ],
    deps = [
        "//python/ext:object",
        "@absl",
    ],
)

cc_library(
    name = "shifts",
    srcs = ["shifts.cc"],
    hdrs = ["shifts.h"],
    deps = [
        ":arguments",
        "//array/tensor:shift",
        "//ir/base:error",
        "//python/ext:array_object",
        "//python/ext:coerce",
        "//python/ext:function",
        "//python/ext:object",
        "//python/ext/types:operands",
        "@absl",
    ],
)
