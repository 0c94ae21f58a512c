package(default_visibility = [
    "//bench:__subpackages__",
    "//python:__subpackages__",
])

cc_library(
    name = "state",
    srcs = ["state.cc"],
    hdrs = ["state.h"],
    implementation_deps = [
        "//ad:ops",
        "//ir:error",
    ],
    deps = ["//array"],
)

cc_library(
    name = "branches",
    srcs = ["branches.cc"],
    hdrs = ["branches.h"],
    implementation_deps = [
        "//ad:ops",
        "//ir:error",
        "//ir/registry:scope",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "//ir/trace:range_check",
    ],
    deps = [
        ":state",
        "//ad:control_flow",
        "//ad:traversal",
    ],
)

cc_library(
    name = "symbolic_loop",
    srcs = ["symbolic_loop.cc"],
    hdrs = ["symbolic_loop.h"],
    implementation_deps = [
        "//ad:ops",
        "//ir:error",
    ],
    deps = [
        ":state",
        "//ad:control_flow",
    ],
)

cc_library(
    name = "evaluated_loop",
    srcs = ["evaluated_loop.cc"],
    hdrs = ["evaluated_loop.h"],
    implementation_deps = [
        "//ad:memory",
        "//ad:ops",
        "//backends/runtime:eval",
        "//backends/runtime:transfer",
        "//ir:error",
        "//ir:routine",
        "//ir/trace:builder",
        "//ir/trace:memory",
    ],
    deps = [
        ":state",
        "//ad:access_log",
        "//ad:control_flow",
        "//ad:traversal",
        "//ir/registry:scope",
    ],
)
