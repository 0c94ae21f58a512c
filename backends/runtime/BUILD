package(default_visibility = ["//:upper_layers"])

cc_library(
    name = "budget",
    srcs = ["budget.cc"],
    hdrs = ["budget.h"],
    deps = [
        ":eval",
        ":plan_cache",
        "//backends:registry",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "eval",
    srcs = ["eval.cc"],
    hdrs = ["eval.h"],
    deps = [
        ":executor",
        ":faults",
        ":host",
        ":observer",
        ":plan_cache",
        "//ir:error",
        "//ir:log",
        "//ir/registry:graph",
        "//ir/schedule:capture",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "@absl",
    ],
)

cc_library(
    name = "executor",
    srcs = ["executor.cc"],
    hdrs = ["executor.h"],
    deps = [
        ":faults",
        ":history",
        ":host",
        ":plan_cache",
        "//backends:backend",
        "//backends:registry",
        "//ir:error",
        "//ir:flags",
        "//ir:log",
        "//ir/schedule:capture",
        "//ir/schedule:program",
        "//ir/trace:builder",
        "@absl",
    ],
)

cc_library(
    name = "faults",
    srcs = ["faults.cc"],
    hdrs = ["faults.h"],
    deps = [
        ":host",
        "//backends:async",
        "//ir:buffer",
        "//ir:error",
        "//ir/schedule:capture",
        "//ir/schedule:dataflow",
        "//ir/schedule:program",
        "//ir/trace:range_check",
        "@absl",
    ],
)

cc_library(
    name = "history",
    srcs = ["history.cc"],
    hdrs = ["history.h"],
    deps = [
        "//backends:backend",
        "//ir:routine",
        "//ir:short_lock",
        "//ir:type",
    ],
)

cc_library(
    name = "host",
    srcs = ["host.cc"],
    hdrs = ["host.h"],
)

cc_library(
    name = "observer",
    hdrs = ["observer.h"],
    deps = [
        ":plan_cache",
        "//ir/registry:var",
        "//ir/schedule:capture",
        "//ir/schedule:program",
    ],
)

cc_library(
    name = "plan_cache",
    srcs = ["plan_cache.cc"],
    hdrs = ["plan_cache.h"],
    deps = [
        "//backends:backend",
        "//backends:registry",
        "//ir:short_lock",
        "//ir/schedule",
        "//ir/schedule:plan",
        "//ir/schedule:program",
        "@absl",
    ],
)

cc_library(
    name = "transfer",
    srcs = ["transfer.cc"],
    hdrs = ["transfer.h"],
    deps = [
        ":eval",
        ":faults",
        ":history",
        ":host",
        ":observer",
        "//backends:registry",
        "//ir:buffer",
        "//ir:error",
        "//ir:flags",
        "//ir:ref",
        "//ir:type",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "@absl",
    ],
)

cc_test(
    name = "eval_test",
    size = "small",
    srcs = ["eval_test.cc"],
    deps = [
        ":budget",
        ":eval",
        ":history",
        ":transfer",
        "//ir:error",
        "//ir:flags",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "//ir/trace:range_check",
        "@gtest",
    ],
)
