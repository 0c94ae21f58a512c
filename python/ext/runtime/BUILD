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
        "//backends/runtime:history",
        "//backends/runtime:plan_cache",
        "//ir/registry:graph",
        "@absl",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "bind",
    srcs = ["bind.cc"],
    hdrs = ["bind.h"],
    implementation_deps = [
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
        "//ir/base:trace_state",
        "//ir/registry:graph",
        "//python/ext:casters",
        "//python/ext:function",
        "//python/ext:hooks",
        "//python/ext:pytree",
        "@absl",
    ],
    deps = ["//python/ext:object"],
)
