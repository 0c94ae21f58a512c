package(default_visibility = [
    "//array:__subpackages__",
    "//bench:__subpackages__",
    "//capi:__pkg__",
    "//python:__subpackages__",
])

cc_library(
    name = "lanes",
    srcs = ["lanes.cc"],
    hdrs = ["lanes.h"],
    deps = [
        "//array/core:array",
        "//array/core:array_type",
        "//array/core:create",
        "//ir/base:trace_state",
        "//ir/registry:graph",
    ],
)

cc_library(
    name = "state",
    srcs = ["state.cc"],
    hdrs = ["state.h"],
    deps = [
        "//ad/tape",
        "//ad/tape:ops",
        "//array/core:array",
        "//ir/base:error",
        "//ir/base:trace_state",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "captures",
    srcs = ["captures.cc"],
    hdrs = ["captures.h"],
    deps = [
        ":state",
        "//ad/function:loop_region",
        "//ad/function:region",
        "//array/core:array",
        "//ir/base:error",
        "@absl",
    ],
)

cc_library(
    name = "arms",
    srcs = [
        "arms.cc",
        "arms_calls.cc",
    ],
    hdrs = ["arms.h"],
    deps = [
        ":captures",
        ":outlining",
        ":state",
        ":targets",
        "//ad/function:call",
        "//ad/function:outline",
        "//ad/function:region",
        "//ad/sweep:traversal",
        "//ad/tape:ops",
        "//ir/base:error",
        "@absl",
    ],
)

cc_library(
    name = "branches",
    srcs = ["branches.cc"],
    hdrs = ["branches.h"],
    deps = [
        ":arms",
        ":state",
        "//ad/function:region",
        "//ad/sweep:traversal",
        "//backends/runtime:eval",
        "//backends/runtime:transfer",
        "//ir/base:error",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "//ir/trace:range_check",
        "@absl",
    ],
)

cc_library(
    name = "loop_calls",
    srcs = ["loop_calls.cc"],
    hdrs = ["loop_calls.h"],
    deps = [
        ":captures",
        ":state",
        "//ad/function:region",
        "//ir/base:error",
        "@absl",
    ],
)

cc_library(
    name = "compression",
    srcs = ["compression.cc"],
    hdrs = ["compression.h"],
    deps = [
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:subgraph",
        "@absl",
    ],
)

cc_library(
    name = "symbolic_loop",
    srcs = ["symbolic_loop.cc"],
    hdrs = ["symbolic_loop.h"],
    deps = [
        ":captures",
        ":loop_calls",
        ":state",
        "//ad/function:control_flow",
        "//ad/function:loop_region",
        "//backends/runtime:eval",
        "//backends/runtime:transfer",
        "//ir/base:error",
    ],
)

cc_library(
    name = "evaluated_loop",
    srcs = ["evaluated_loop.cc"],
    hdrs = ["evaluated_loop.h"],
    deps = [
        ":captures",
        ":compression",
        ":loop_calls",
        ":state",
        "//ad/function:region",
        "//ad/rules:memory",
        "//ad/sweep:traversal",
        "//ad/tape:ops",
        "//backends/runtime:eval",
        "//backends/runtime:transfer",
        "//ir/base:error",
        "//ir/base:routine",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "@absl",
    ],
)

cc_library(
    name = "loops",
    srcs = ["loops.cc"],
    hdrs = ["loops.h"],
    deps = [
        ":evaluated_loop",
        ":loop_calls",
        ":state",
        ":symbolic_loop",
        "//ir/trace:builder",
    ],
)

cc_library(
    name = "outlining",
    srcs = ["outlining.cc"],
    hdrs = ["outlining.h"],
    deps = [
        ":state",
        "//ad/function:call",
        "//ad/function:outline",
        "//ad/function:region",
        "//ad/tape",
        "//ir/trace:memory",
        "//ir/transform:inline",
        "@absl",
    ],
)

cc_library(
    name = "targets",
    srcs = ["targets.cc"],
    hdrs = ["targets.h"],
    deps = [
        ":outlining",
        "//ad/function:call",
        "//ad/function:outline",
        "//ad/rules:memory",
        "//ad/tape",
        "//ad/tape:ops",
        "//ad/tape:recording",
        "//backends/runtime:transfer",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "//ir/transform:lift",
        "@absl",
    ],
)

cc_library(
    name = "func",
    srcs = ["func.cc"],
    hdrs = ["func.h"],
    implementation_deps = ["//ir/base:origin"],
    deps = [
        ":arms",
        ":branches",
        ":outlining",
        ":state",
        "//ad/function:call",
        "//ad/function:outline",
        "//ad/function:region",
        "//ad/function:result_links",
        "//ad/function:taped_function",
        "//ad/sweep:gradient",
        "//ad/sweep:traversal",
        "//ad/tape:recording",
        "//backends/runtime:observer",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "@absl",
    ],
)

cc_test(
    name = "control_test",
    size = "small",
    srcs = ["control_test.cc"],
    deps = [
        ":branches",
        ":func",
        ":loops",
        "//ad/function:access",
        "//ad/function:region",
        "//ad/tape:ops",
        "//backends/runtime:transfer",
        "//ir/base:error",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "@gtest",
    ],
)

cc_library(
    name = "scan",
    srcs = ["scan.cc"],
    hdrs = ["scan.h"],
    deps = [
        ":state",
        "//ad/function:region",
        "//ad/function:scan",
        "//ad/function:scan_body",
        "//ad/sweep:open_step",
        "//ad/sweep:traversal",
        "//ad/tape:ops",
        "//ad/tape:recording",
        "//ad/tape:vars_of",
        "//array/core:convert",
        "//backends/runtime:eval",
        "//backends/runtime:transfer",
        "//ir/base:error",
        "//ir/base:flags",
        "//ir/trace:placeholder",
        "@absl",
    ],
)
