package(default_visibility = [
    "//bench:__pkg__",
    "//python:__subpackages__",
    "//tests/reliability:__pkg__",
])

cc_library(
    name = "derivative",
    srcs = ["derivative.cc"],
    hdrs = ["derivative.h"],
    deps = [
        ":script",
        ":script_writer",
        ":tape_copy",
        "//ad/sweep:transform",
        "//ad/tape",
        "//ad/tape:recording",
        "//ad/tape:rule",
        "//backends/runtime:eval",
        "//ir/base:error",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "@absl",
    ],
)

cc_library(
    name = "explain",
    srcs = ["explain.cc"],
    hdrs = ["explain.h"],
    deps = [
        "//backends/runtime:observer",
        "//ir/schedule:plan",
        "@absl",
    ],
)

cc_library(
    name = "inputs",
    srcs = ["inputs.cc"],
    hdrs = ["inputs.h"],
    implementation_deps = ["//ir/base:origin"],
    deps = [
        ":script",
        ":script_writer",
        "//ad/sweep:gradient",
        "//ad/sweep:traversal",
        "//ad/tape",
        "//ad/tape:recording",
        "//array/core:array",
        "//backends/runtime:eval",
        "//ir/base:buffer",
        "//ir/base:flags",
        "//ir/base:ref",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "recorder",
    srcs = ["recorder.cc"],
    hdrs = ["recorder.h"],
    deps = [
        ":derivative",
        ":inputs",
        ":recording",
        ":script_writer",
        "//ad/sweep:gradient",
        "//ad/sweep:traversal",
        "//ad/tape",
        "//ad/tape:recording",
        "//ad/tape:slice",
        "//array/core:array",
        "//backends/runtime:eval",
        "//ir/base:flags",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "recording",
    srcs = ["recording.cc"],
    hdrs = ["recording.h"],
    deps = [
        ":derivative",
        ":inputs",
        ":script",
        "//ad/tape",
        "//ad/tape:record",
        "//ad/tape:slice",
        "//array/core:array",
        "//array/core:array_type",
    ],
)

cc_library(
    name = "script",
    srcs = ["script.cc"],
    hdrs = ["script.h"],
    implementation_deps = [
        "//backends:batch",
        "//backends/runtime:profile",
        "//ir/base:per_thread",
    ],
    deps = [
        "//backends:registry",
        "//backends/runtime:backlog",
        "//backends/runtime:executor",
        "//backends/runtime:history",
        "//backends/runtime:host",
        "//backends/runtime:observer",
        "//backends/runtime:plan_cache",
        "//ir/base:buffer",
        "//ir/base:flags",
        "//ir/base:log",
        "//ir/base:ref",
        "//ir/base:type",
        "//ir/function:program",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "@absl",
    ],
)

cc_library(
    name = "script_writer",
    srcs = ["script_writer.cc"],
    hdrs = ["script_writer.h"],
    deps = [
        ":script",
        "//backends/runtime:history",
        "//backends/runtime:host",
        "//backends/runtime:observer",
        "//ir/base:error",
        "//ir/base:flags",
        "//ir/registry:graph",
        "//ir/schedule:capture",
        "@absl",
    ],
)

cc_test(
    name = "recorder_test",
    size = "small",
    srcs = ["recorder_test.cc"],
    deps = [
        ":inputs",
        ":recorder",
        ":recording",
        "//ad/rules:reduce",
        "//ad/tape:ops",
        "//array/core:array",
        "//backends/runtime:transfer",
        "@gtest",
    ],
)

cc_library(
    name = "tape_copy",
    srcs = ["tape_copy.cc"],
    hdrs = ["tape_copy.h"],
    deps = [
        ":script",
        ":script_writer",
        "//ad/function:closable_rule",
        "//ad/function:tape_code",
        "//ad/tape",
        "//ad/tape:plain_rule",
        "//ad/tape:slice",
        "//ir/function:procedure",
        "//ir/schedule:iterate",
        "//ir/trace:builder",
        "@absl",
    ],
)
