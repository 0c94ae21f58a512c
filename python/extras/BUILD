package(default_visibility = ["//python:__pkg__"])

cc_library(
    name = "family",
    hdrs = ["family.h"],
    visibility = ["//visibility:private"],
    deps = [
        "//array",
        "//python:array_object",
        "//python:coerce",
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
        "//ir:error",
        "//python:function",
    ],
    deps = ["//python:object"],
)

cc_library(
    name = "texture",
    srcs = ["texture.cc"],
    hdrs = ["texture.h"],
    implementation_deps = [
        ":family",
        "//array/texture",
        "//python:function",
    ],
    deps = ["//python:object"],
)

cc_library(
    name = "stateful",
    srcs = ["stateful.cc"],
    hdrs = ["stateful.h"],
    implementation_deps = [
        "//backends/runtime:eval",
        "//ir:error",
        "//ir/registry:scope",
        "//python:array_object",
        "//python:function",
        "//python:pytree",
    ],
    deps = ["//python:object"],
)

cc_library(
    name = "debug",
    srcs = ["debug.cc"],
    hdrs = ["debug.h"],
    implementation_deps = [
        "//array:create",
        "//array:text",
        "//array/inspect:listing",
        "//array/inspect:snapshot",
        "//ir:log",
        "//ir/registry:scope",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "//ir/trace:range_check",
        "//python:array_object",
        "//python:coerce",
        "//python:function",
        "//python:pytree",
    ],
    deps = ["//python:object"],
)
