package(default_visibility = [
    "//bench:__subpackages__",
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
    implementation_deps = [
        "//ad/tape:ops",
        "//ir/base:error",
    ],
    deps = ["//array/core:array"],
)

cc_library(
    name = "branches",
    srcs = ["branches.cc"],
    hdrs = ["branches.h"],
    implementation_deps = [
        "//ad/tape:ops",
        "//ir/base:error",
        "//ir/registry:scope",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "//ir/trace:range_check",
    ],
    deps = [
        ":state",
        "//ad/function:control_flow",
        "//ad/sweep:traversal",
    ],
)

cc_library(
    name = "symbolic_loop",
    srcs = ["symbolic_loop.cc"],
    hdrs = ["symbolic_loop.h"],
    implementation_deps = [
        "//ad/tape:ops",
        "//ir/base:error",
    ],
    deps = [
        ":state",
        "//ad/function:control_flow",
    ],
)

cc_library(
    name = "evaluated_loop",
    srcs = ["evaluated_loop.cc"],
    hdrs = ["evaluated_loop.h"],
    implementation_deps = [
        "//ad/rules:memory",
        "//ad/tape:ops",
        "//backends/runtime:eval",
        "//backends/runtime:transfer",
        "//ir/base:error",
        "//ir/base:routine",
        "//ir/trace:builder",
        "//ir/trace:memory",
    ],
    deps = [
        ":state",
        "//ad/function:control_flow",
        "//ad/rules:access_log",
        "//ad/sweep:traversal",
        "//ir/registry:scope",
    ],
)
