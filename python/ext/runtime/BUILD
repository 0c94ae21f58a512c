package(default_visibility = ["//python:__subpackages__"])

cc_library(
    name = "devices",
    srcs = ["devices.cc"],
    hdrs = ["devices.h"],
    implementation_deps = [
        "//backends:registry",
        "//backends/cpu:cpu_backend",
        "//backends/cuda:devices",
        "//backends/disk_cache",
        "//backends/runtime:eval",
        "//backends/runtime:host",
        "//ir/base:error",
        "//python/ext:function",
        "//python/ext:hooks",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "evaluation",
    srcs = ["evaluation.cc"],
    hdrs = ["evaluation.h"],
    implementation_deps = [
        "//array/core:array",
        "//array/core:layout",
        "//backends/runtime:eval",
        "//ir/base:error",
        "//ir/base:flags",
        "//ir/registry:scope",
        "//ir/registry:var",
        "//python/ext:function",
        "//python/ext:hooks",
        "//python/ext:pytree",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "history",
    srcs = ["history.cc"],
    hdrs = ["history.h"],
    implementation_deps = [
        "//backends/runtime:history",
        "//python/ext:function",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "host",
    srcs = ["host.cc"],
    hdrs = ["host.h"],
    implementation_deps = [
        "//backends/runtime:host",
        "//ir/base:log",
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
        "//backends/runtime:plan_cache",
        "//ir/registry:graph",
        "//python/ext:function",
    ],
    deps = ["//python/ext:object"],
)
