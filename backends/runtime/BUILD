load("//backends/cuda/testing:defs.bzl", "cuda_test")
load("//tools:hot_code.bzl", "HOT_COPTS")

package(default_visibility = ["//:upper_layers"])

cc_library(
    name = "budget",
    srcs = ["budget.cc"],
    hdrs = ["budget.h"],
    copts = HOT_COPTS,
    # The one way in which ad/ launches: nobody may ever read the sums that it adds to.
    visibility = [
        "//:upper_layers",
        "//ad:__subpackages__",
    ],
    deps = [
        ":eval",
        ":plan_cache",
        "//backends:registry",
        "//ir/base:prefetch",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "eval",
    srcs = [
        "eval.cc",
        "pieces.cc",
    ],
    hdrs = [
        "eval.h",
        "pieces.h",
    ],
    copts = HOT_COPTS,
    implementation_deps = [
        ":profile",
        "//ir/base:per_thread",
        "//ir/base:prefetch",
    ],
    deps = [
        ":backlog",
        ":executor",
        ":faults",
        ":host",
        ":observer",
        ":plan_cache",
        "//backends/disk_cache",
        "//ir/base:error",
        "//ir/base:log",
        "//ir/base:sort_by_id",
        "//ir/registry:graph",
        "//ir/registry:hints",
        "//ir/registry:node_list",
        "//ir/schedule:capture",
        "//ir/schedule:cuts",
        "//ir/trace:builder",
        "//ir/trace:formula_cache",
        "//ir/trace:memory",
        "//ir/trace:placeholder",
        "@absl",
    ],
)

cc_library(
    name = "executor",
    srcs = [
        "executor.cc",
        "iteration.cc",
    ],
    hdrs = [
        "executor.h",
        "iteration.h",
    ],
    copts = HOT_COPTS,
    implementation_deps = [
        ":profile",
        ":staging",
        "//backends:batch",
    ],
    deps = [
        ":faults",
        ":history",
        ":host",
        ":plan_cache",
        ":progress",
        "//backends:backend",
        "//backends:registry",
        "//ir/base:buffer",
        "//ir/base:error",
        "//ir/base:flags",
        "//ir/base:log",
        "//ir/base:ref",
        "//ir/function:procedure",
        "//ir/function:program",
        "//ir/schedule:capture",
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
        "//ir/base:buffer",
        "//ir/base:error",
        "//ir/function",
        "//ir/function:program",
        "//ir/schedule:capture",
        "//ir/schedule:plan",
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
        "//ir/base:routine",
        "//ir/base:short_lock",
        "//ir/base:trace_state",
        "//ir/base:type",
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
        "//ir/base:trace_state",
        "//ir/function:program",
        "//ir/registry:graph",
        "//ir/registry:var",
        "//ir/schedule:capture",
    ],
)

cc_library(
    name = "plan_cache",
    srcs = ["plan_cache.cc"],
    hdrs = ["plan_cache.h"],
    copts = HOT_COPTS,
    deps = [
        ":wide_sums",
        "//backends:backend",
        "//backends:registry",
        "//ir/base:short_lock",
        "//ir/base:trace_state",
        "//ir/function",
        "//ir/function:program",
        "//ir/schedule",
        "//ir/schedule:plan",
        "@absl",
    ],
)

cc_library(
    name = "transfer",
    srcs = ["transfer.cc"],
    hdrs = ["transfer.h"],
    deps = [
        ":backlog",
        ":eval",
        ":faults",
        ":history",
        ":host",
        ":observer",
        "//backends:registry",
        "//ir/base:buffer",
        "//ir/base:error",
        "//ir/base:flags",
        "//ir/base:ref",
        "//ir/base:type",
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
        "//ir/base:error",
        "//ir/base:flags",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "//ir/trace:range_check",
        "@gtest",
    ],
)

# Lets the tests of ad/ read values, which its libraries may not.
cc_library(
    name = "for_tests",
    testonly = True,
    visibility = ["//ad:__subpackages__"],
    deps = [
        ":eval",
        ":transfer",
    ],
)

cc_library(
    name = "ordered_scatters",
    srcs = ["ordered_scatters.cc"],
    hdrs = ["ordered_scatters.h"],
    deps = [
        ":faults",
        "//backends:async",
        "//backends:backend",
        "//ir/kernel",
        "//ir/kernel:conflicts",
        "//ir/kernel:log_replay",
        "//ir/kernel:scatter_log",
    ],
)

cuda_test(
    name = "ordered_scatters_test",
    srcs = ["ordered_scatters_test.cc"],
    deps = [
        ":ordered_scatters",
        "//backends/cpu/testing:kernel_builder",
    ],
)

cc_library(
    name = "wide_sums",
    srcs = ["wide_sums.cc"],
    hdrs = ["wide_sums.h"],
    implementation_deps = ["//ir/kernel:block_sums"],
    deps = [
        ":faults",
        ":ordered_scatters",
        "//backends:async",
        "//backends:backend",
        "//ir/base:scalar",
        "//ir/kernel",
        "//ir/kernel:widen",
    ],
)

cc_library(
    name = "sampler",
    srcs = ["sampler.cc"],
    hdrs = ["sampler.h"],
    implementation_deps = ["@absl"],
    deps = ["//backends:probe"],
)

cc_library(
    name = "profile",
    srcs = ["profile.cc"],
    hdrs = ["profile.h"],
    implementation_deps = ["//ir/base:error"],
    deps = [
        ":history",
        ":sampler",
        "//backends:probe",
        "//ir/base:origin",
        "//ir/base:trace_state",
        "//ir/kernel",
        "//ir/schedule:section",
    ],
)

cc_test(
    name = "profile_test",
    size = "small",
    srcs = ["profile_test.cc"],
    deps = [
        ":eval",
        ":profile",
        "//ir/base:error",
        "//ir/trace:builder",
        "@gtest",
    ],
)

cc_test(
    name = "external_test",
    size = "small",
    srcs = ["external_test.cc"],
    deps = [
        ":transfer",
        "//ir/base:flags",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:copy_body",
        "//ir/trace:external",
        "//ir/trace:memory",
        "@gtest",
    ],
)

cc_library(
    name = "staging",
    srcs = ["staging.cc"],
    hdrs = ["staging.h"],
    implementation_deps = [
        "//backends:registry",
        "//ir/base:ref",
        "//ir/base:type",
    ],
    deps = [
        "//backends:backend",
        "//ir/base:buffer",
        "//ir/base:routine",
        "@absl",
    ],
)

cc_library(
    name = "progress",
    srcs = ["progress.cc"],
    hdrs = ["progress.h"],
    deps = [
        ":host",
        "@absl",
    ],
)

cc_library(
    name = "deferred_run",
    srcs = ["deferred_run.cc"],
    hdrs = ["deferred_run.h"],
    deps = [
        ":executor",
        ":faults",
        ":plan_cache",
        "//ir/base:buffer",
        "//ir/base:flags",
        "//ir/base:ref",
        "//ir/base:trace_state",
        "//ir/function:procedure",
        "//ir/function:program",
        "//ir/registry:graph",
        "//ir/schedule:capture",
        "@absl",
    ],
)

cc_library(
    name = "backlog",
    srcs = ["backlog.cc"],
    hdrs = ["backlog.h"],
    deps = [
        ":deferred_run",
        ":executor",
        ":host",
        ":plan_cache",
        "//backends/cpu:cpu_backend",
        "//backends/cpu/threads:thread_pool",
        "//ir/base:buffer",
        "//ir/base:short_lock",
        "//ir/function:program",
        "@absl",
    ],
)

cc_test(
    name = "backlog_test",
    size = "small",
    srcs = ["backlog_test.cc"],
    deps = [
        ":backlog",
        ":eval",
        ":transfer",
        "//backends/cpu:cpu_backend",
        "//ir/base:error",
        "//ir/base:flags",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "//ir/trace:range_check",
        "@gtest",
    ],
)
