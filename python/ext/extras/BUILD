package(default_visibility = ["//python:__subpackages__"])

cc_library(
    name = "family",
    hdrs = ["family.h"],
    visibility = ["//visibility:private"],
    deps = [
        "//array/core:array",
        "//python/ext:array_object",
        "//python/ext:coerce",
    ],
)

cc_library(
    name = "random",
    srcs = ["random.cc"],
    hdrs = ["random.h"],
    implementation_deps = [
        ":family",
        "//array/random:pcg32",
        "//array/random:philox",
        "//ir/base:error",
        "//python/ext:function",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "texture",
    srcs = ["texture.cc"],
    hdrs = ["texture.h"],
    implementation_deps = [
        ":family",
        "//array/texture",
        "//python/ext:function",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "stateful",
    srcs = ["stateful.cc"],
    hdrs = ["stateful.h"],
    implementation_deps = [
        "//backends/runtime:eval",
        "//ir/base:error",
        "//ir/registry:scope",
        "//python/ext:array_object",
        "//python/ext:function",
        "//python/ext:pytree",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "debug",
    srcs = ["debug.cc"],
    hdrs = ["debug.h"],
    implementation_deps = [
        "//array/core:create",
        "//array/core:text",
        "//array/inspect:listing",
        "//array/inspect:snapshot",
        "//ir/base:log",
        "//ir/registry:scope",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "//ir/trace:range_check",
        "//python/ext:array_object",
        "//python/ext:coerce",
        "//python/ext:function",
        "//python/ext:pytree",
    ],
    deps = ["//python/ext:object"],
)
