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
        "//ad:recording",
        "//ad:rule",
        "//ad:tape",
        "//ad:transform",
        "//backends/runtime:eval",
        "//ir:error",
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
    deps = [
        ":script",
        ":script_writer",
        "//ad:gradient",
        "//ad:recording",
        "//ad:tape",
        "//ad:traversal",
        "//array",
        "//backends/runtime:eval",
        "//ir:buffer",
        "//ir:flags",
        "//ir:ref",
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
        "//ad:gradient",
        "//ad:recording",
        "//ad:slice",
        "//ad:tape",
        "//ad:traversal",
        "//array",
        "//backends/runtime:eval",
        "//ir:flags",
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
        "//ad:record",
        "//ad:slice",
        "//ad:tape",
        "//array",
        "//array:array_type",
    ],
)

cc_library(
    name = "script",
    srcs = ["script.cc"],
    hdrs = ["script.h"],
    deps = [
        "//backends:registry",
        "//backends/runtime:executor",
        "//backends/runtime:history",
        "//backends/runtime:host",
        "//backends/runtime:observer",
        "//backends/runtime:plan_cache",
        "//ir:buffer",
        "//ir:flags",
        "//ir:log",
        "//ir:ref",
        "//ir:type",
        "//ir/registry:graph",
        "//ir/schedule:program",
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
        "//ir:error",
        "//ir:flags",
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
        "//ad:ops",
        "//ad:reduce",
        "//array",
        "//backends/runtime:transfer",
        "@gtest",
    ],
)
