package(default_visibility = ["//python:__subpackages__"])

cc_library(
    name = "family",
    hdrs = ["family.h"],
    visibility = ["//visibility:private"],
    deps = [
        "//ad/tape",
        "//array/core:array",
        "//array/core:array_type",
        "//ir/base:type",
        "//python/ext:array_object",
        "//python/ext:coerce",
        "//python/ext:object",
        "@absl",
    ],
)

cc_library(
    name = "random",
    srcs = ["random.cc"],
    hdrs = ["random.h"],
    implementation_deps = [
        ":family",
        "//ad/tape",
        "//array/core:array",
        "//array/random:pcg32",
        "//array/random:philox",
        "//ir/base:error",
        "//ir/base:type",
        "//python/ext:array_object",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "texture",
    srcs = ["texture.cc"],
    hdrs = ["texture.h"],
    implementation_deps = [
        ":family",
        "//ad/tape",
        "//array/core:array",
        "//array/texture",
        "//ir/base:type",
        "//python/ext:array_object",
        "//python/ext:coerce",
        "@absl",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "debug",
    srcs = ["debug.cc"],
    hdrs = ["debug.h"],
    implementation_deps = [
        "//array/inspect:listing",
        "//array/inspect:snapshot",
        "//ir/registry:scope",
        "//ir/trace:builder",
        "//python/ext:array_object",
        "//python/ext:pytree",
        "@absl",
    ],
    deps = [
        "//array/core:array",
        "//python/ext:object",
    ],
)

cc_library(
    name = "bind",
    srcs = ["bind.cc"],
    hdrs = ["bind.h"],
    implementation_deps = [
        ":debug",
        ":random",
        ":texture",
        "//array/control:lanes",
        "//array/core:text",
        "//array/inspect:listing",
        "//array/inspect:snapshot",
        "//backends/runtime:eval",
        "//ir/base:log",
        "//ir/registry:graph",
        "//ir/trace:memory",
        "//ir/trace:range_check",
        "//python/ext:casters",
        "//python/ext:coerce",
        "//python/ext:pytree",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "distributions",
    srcs = ["distributions.cc"],
    hdrs = ["distributions.h"],
    implementation_deps = [
        "//ad/tape",
        "//array/core:array",
        "//array/core:convert",
        "//array/core:elementwise",
        "//array/random:categorical",
        "//array/random:gamma",
        "//array/tensor:view",
        "//ir/base:type",
        "//python/ext:array_object",
        "//python/ext:coerce",
        "//python/ext:function",
        "@absl",
    ],
    deps = [
        "//python/ext:object",
    ],
)
