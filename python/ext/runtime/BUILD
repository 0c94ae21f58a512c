package(default_visibility = ["//python:__subpackages__"])

cc_library(
    name = "host",
    srcs = ["host.cc"],
    hdrs = ["host.h"],
    implementation_deps = [
        "//backends/runtime:host",
        "//ir/base:log",
        "//python/ext:gil",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "statistics",
    srcs = ["statistics.cc"],
    hdrs = ["statistics.h"],
    implementation_deps = [
        "//ad/tape",
        "//backends:registry",
        "//backends/runtime:host",
        "//backends/runtime:plan_cache",
        "//ir/registry:graph",
        "@absl",
    ],
    deps = [
        "//backends/runtime:backlog",
        "//backends/runtime:history",
        "//ir/trace:formula_cache",
        "//python/ext:object",
    ],
)

cc_library(
    name = "bind",
    srcs = ["bind.cc"],
    hdrs = ["bind.h"],
    implementation_deps = [
        ":lines",
        ":profiling",
        ":statistics",
        "//array/core:layout",
        "//backends:registry",
        "//backends/cpu:cpu_backend",
        "//backends/cuda:devices",
        "//backends/disk_cache",
        "//backends/runtime:eval",
        "//backends/runtime:history",
        "//backends/runtime:host",
        "//ir/base:error",
        "//ir/base:origin",
        "//ir/base:trace_state",
        "//ir/registry:graph",
        "//python/ext:casters",
        "//python/ext:function",
        "//python/ext:hooks",
        "//python/ext:pytree",
        "@absl",
    ],
    deps = [
        "//backends/runtime:backlog",
        "//python/ext:object",
    ],
)

cc_library(
    name = "lines",
    srcs = ["lines.cc"],
    hdrs = ["lines.h"],
    implementation_deps = [
        "//ir/base:error",
        "@absl",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "profiling",
    srcs = ["profiling.cc"],
    hdrs = ["profiling.h"],
    implementation_deps = [
        ":lines",
        ":statistics",
        "//backends/runtime:profile",
        "//ir/base:origin",
        "//ir/schedule:section",
        "//python/ext:frames",
        "@absl",
    ],
    deps = ["//python/ext:object"],
)
