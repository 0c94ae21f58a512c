package(default_visibility = [
    "//backends:__subpackages__",
    "//bench:__pkg__",
])

cc_library(
    name = "kernel_builder",
    srcs = ["kernel_builder.cc"],
    hdrs = ["kernel_builder.h"],
    deps = [
        "//ir/base:scalar",
        "//ir/kernel",
        "@absl",
    ],
)

cc_library(
    name = "sketch",
    hdrs = ["sketch.h"],
    deps = [
        ":kernel_builder",
        "//backends/cpu/interpreter",
        "//backends/cpu/memory:allocator",
        "//backends/cpu/scatter:atomic_target",
        "//ir/base:primitives",
        "//ir/base:scalar",
    ],
)

cc_library(
    name = "sample_kernels",
    srcs = ["sample_kernels.cc"],
    hdrs = ["sample_kernels.h"],
    deps = [
        ":kernel_builder",
        "//ir/math:expand",
    ],
)

cc_library(
    name = "reference",
    testonly = True,
    srcs = ["reference.cc"],
    hdrs = ["reference.h"],
    deps = [
        "//backends:backend",
        "//backends/cpu:kernel_call",
        "//ir/base:scalar",
    ],
)

cc_library(
    name = "comparison",
    testonly = True,
    srcs = ["comparison.cc"],
    hdrs = ["comparison.h"],
    deps = [
        ":reference",
        "//ir/base:scalar",
        "@gtest",
    ],
)

cc_library(
    name = "harness",
    testonly = True,
    srcs = ["harness.cc"],
    hdrs = ["harness.h"],
    deps = [
        ":comparison",
        ":reference",
        "//backends/cpu:cpu_executable",
        "//backends/cpu/memory:allocator",
        "@gtest",
    ],
)
