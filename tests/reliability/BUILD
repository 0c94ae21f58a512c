cc_library(
    name = "workload",
    testonly = True,
    srcs = ["workload.cc"],
    hdrs = ["workload.h"],
    deps = [
        "//ad/function:control_flow",
        "//ad/rules:memory",
        "//ad/rules:reduce",
        "//ad/tape:ops",
        "//backends/runtime:transfer",
        "//ir/trace:builder",
        "//ir/trace:memory",
    ],
)

cc_library(
    name = "failing_allocator",
    testonly = True,
    srcs = ["failing_allocator.cc"],
    hdrs = ["failing_allocator.h"],
    linkopts = ["-ldl"],
    alwayslink = True,
)

cc_library(
    name = "allocation_failure_cases",
    testonly = True,
    srcs = ["allocation_failure_test.cc"],
    deps = [
        ":failing_allocator",
        ":workload",
        "//ad/sweep:gradient",
        "//ad/tape",
        "//ad/tape:ops",
        "//backends/cpu:cpu_backend",
        "//backends/runtime:eval",
        "//ir/base:error",
        "//ir/base:flags",
        "//ir/registry:graph",
        "@gtest",
    ],
    alwayslink = True,
)

cc_test(
    name = "allocation_failure_test",
    env = {"TRACEJIT_CACHE_DIR": ""},
    deps = [":allocation_failure_cases"],
)

cc_test(
    name = "allocation_failure_long_test",
    env = {
        "TRACEJIT_CACHE_DIR": "",
        "TRACEJIT_TEST_ALL": "1",
    },
    tags = ["slow"],
    deps = [":allocation_failure_cases"],
)

cc_test(
    name = "threads_test",
    srcs = ["threads_test.cc"],
    deps = [
        ":workload",
        "//ad/sweep:gradient",
        "//ad/sweep:transform",
        "//ad/tape",
        "//ad/tape:ops",
        "//array/core:array",
        "//array/core:array_type",
        "//backends/cpu:cpu_backend",
        "//backends/runtime:eval",
        "//backends/runtime:history",
        "//freeze:inputs",
        "//freeze:recorder",
        "//freeze:recording",
        "//ir/base:flags",
        "//ir/base:log",
        "//ir/registry:graph",
        "@gtest",
    ],
)
