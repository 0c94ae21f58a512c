load("//backends/cpu/simd:defs.bzl", "cc_simd_library")
load("//tools:hot_code.bzl", "HOT_COPTS")

package(default_visibility = [
    "//backends/cpu:__subpackages__",
    "//bench:__pkg__",
])

exports_files(
    [
        "kernel_call.h",
        "lane_packing.h",
        "regroup.h",
    ],
    visibility = ["//backends/cpu/compiler:__pkg__"],
)

cc_library(
    name = "kernel_call",
    hdrs = ["kernel_call.h"],
    deps = [
        "//ir/base:op",
        "//ir/base:type",
        "//ir/kernel",
    ],
)

cc_library(
    name = "kernel_profile",
    srcs = ["kernel_profile.cc"],
    hdrs = ["kernel_profile.h"],
    implementation_deps = ["//backends/cpu/products:stage"],
    deps = [
        ":kernel_call",
        "//backends/cpu/compiler:row_indices",
        "//backends/cpu/simd:instruction_set",
        "//ir/kernel",
    ],
)

cc_library(
    name = "background",
    srcs = ["background.cc"],
    hdrs = ["background.h"],
    implementation_deps = [
        "//backends/cpu/threads:affinity",
        "//backends/llvm:fork_guard",
    ],
    deps = ["@absl"],
)

cc_library(
    name = "lazy_code",
    srcs = ["lazy_code.cc"],
    hdrs = ["lazy_code.h"],
    deps = [
        ":background",
        "//backends:backend",
        "//backends/cpu/compiler:compiled_kernel",
        "//backends/cpu/threads:thread_pool",
        "//backends/disk_cache",
        "//backends/llvm:fork_guard",
        "@absl",
    ],
)

cc_library(
    name = "elements",
    srcs = ["elements.cc"],
    hdrs = ["elements.h"],
    copts = [
        "-O3",
        "-ftree-slp-vectorize",
        "-fno-trapping-math",
    ],
    implementation_deps = ["//ir/base:primitives"],
    deps = [
        "//backends:backend",
        "//backends/cpu/threads:thread_pool",
    ],
)

cc_library(
    name = "work_split",
    srcs = ["work_split.cc"],
    hdrs = ["work_split.h"],
    implementation_deps = [
        ":kernel_call",
        ":kernel_profile",
        "//backends/cpu/scatter:bin_of",
    ],
    deps = [
        "//ir/kernel",
        "@absl",
    ],
)

cc_test(
    name = "work_split_test",
    srcs = ["work_split_test.cc"],
    deps = [
        ":work_split",
        "@gtest",
    ],
)

cc_test(
    name = "launcher_test",
    srcs = ["launcher_test.cc"],
    deps = [
        ":cpu_executable",
        ":launcher",
        ":work_split",
        "//backends/cpu/memory:allocator",
        "//backends/cpu/testing:harness",
        "//backends/cpu/testing:kernel_builder",
        "//ir/base:error",
        "//ir/base:scalar",
        "@gtest",
    ],
)

cc_library(
    name = "launcher",
    srcs = ["launcher.cc"],
    hdrs = ["launcher.h"],
    copts = HOT_COPTS,
    implementation_deps = [
        ":blocked_sum",
        ":elements",
        ":work_split",
        "//backends:probe",
        "//backends/cpu/memory:allocator",
        "//backends/cpu/scatter:atomic_target",
        "//backends/cpu/scatter:binned_target",
        "//backends/cpu/scatter:ordered_target",
        "//backends/cpu/threads:float_environment",
        "//ir/base:error",
        "//ir/base:scalar",
    ],
    deps = [
        ":background",
        ":kernel_call",
        ":kernel_profile",
        "//backends:backend",
        "//backends/cpu/threads:thread_pool",
        "@absl",
    ],
)

cc_library(
    name = "cpu_executable",
    srcs = ["cpu_executable.cc"],
    hdrs = ["cpu_executable.h"],
    copts = HOT_COPTS,
    implementation_deps = [
        ":kernel_profile",
        ":launcher",
        ":lazy_code",
        ":streaming_choice",
        "//backends/cpu/compiler:compiled_kernel",
        "//backends/cpu/compiler:layout",
        "//backends/cpu/interpreter",
        "//ir/base:error",
    ],
    deps = [
        "//backends:backend",
        "//backends/cpu/compiler:code_options",
        "//backends/cpu/threads:thread_pool",
        "//backends/disk_cache",
    ],
)

cc_library(
    name = "cpu_backend",
    srcs = ["cpu_backend.cc"],
    hdrs = ["cpu_backend.h"],
    implementation_deps = [
        ":cpu_executable",
        ":elements",
        "//backends/cpu/memory:allocator",
        "//backends/cpu/routines",
        "//backends/disk_cache",
        "//backends/llvm:compiler",
        "//backends/llvm:linker",
        "@absl",
    ],
    visibility = [
        "//:upper_layers",
        "//backends:__pkg__",
        "//backends/cuda/routines:__pkg__",
        "//backends/runtime:__pkg__",
    ],
    deps = [
        "//backends:backend",
        "//backends/cpu/threads:thread_pool",
    ],
)

# These run on whichever backend's harness they are linked with.
exports_files(
    [
        "functions_test.cc",
        "indexed_access_test.cc",
        "primitives_test.cc",
        "random_kernels_test.cc",
    ],
    visibility = ["//backends/cuda:__pkg__"],
)

cc_test(
    name = "functions_test",
    srcs = ["functions_test.cc"],
    deps = [
        "//backends/cpu/testing:harness",
        "//backends/cpu/testing:kernel_builder",
        "//backends/cpu/testing:sample_kernels",
        "@gtest",
    ],
)

cc_test(
    name = "indexed_access_test",
    srcs = ["indexed_access_test.cc"],
    deps = [
        "//backends/cpu/testing:harness",
        "//backends/cpu/testing:kernel_builder",
        "@gtest",
    ],
)

cc_test(
    name = "primitives_test",
    srcs = ["primitives_test.cc"],
    deps = [
        "//backends/cpu/testing:harness",
        "//backends/cpu/testing:kernel_builder",
        "@gtest",
    ],
)

cc_test(
    name = "memory_access_test",
    srcs = ["memory_access_test.cc"],
    deps = [
        "//backends/cpu/testing:harness",
        "//backends/cpu/testing:kernel_builder",
        "//backends/cpu/testing:sample_kernels",
        "@gtest",
    ],
)

cc_test(
    name = "random_kernels_test",
    srcs = ["random_kernels_test.cc"],
    deps = [
        "//backends/cpu/testing:harness",
        "//backends/cpu/testing:kernel_builder",
        "//backends/cpu/testing:sample_kernels",
        "@gtest",
    ],
)

cc_test(
    name = "random_kernels_long_test",
    size = "large",
    timeout = "eternal",
    srcs = ["random_kernels_test.cc"],
    env = {"TRACEJIT_TEST_ALL": "1"},
    tags = ["slow"],
    deps = [
        "//backends/cpu/testing:harness",
        "//backends/cpu/testing:kernel_builder",
        "//backends/cpu/testing:sample_kernels",
        "@gtest",
    ],
)

cc_test(
    name = "cpu_executable_test",
    srcs = ["cpu_executable_test.cc"],
    deps = [
        ":cpu_executable",
        "//backends/cpu/testing:harness",
        "//backends/cpu/testing:kernel_builder",
        "//backends/cpu/testing:sample_kernels",
        "//backends/llvm:linker",
        "//ir/base:error",
        "@gtest",
    ],
)

cc_test(
    name = "cpu_backend_test",
    srcs = ["cpu_backend_test.cc"],
    deps = [
        ":cpu_backend",
        "//backends/cpu/testing:sample_kernels",
        "//ir/base:scalar",
        "@gtest",
    ],
)

cc_library(
    name = "blocked_sum",
    srcs = ["blocked_sum.cc"],
    hdrs = ["blocked_sum.h"],
    deps = [
        ":kernel_call",
        "//ir/kernel",
        "@absl",
    ],
)

cc_test(
    name = "blocked_sum_test",
    srcs = ["blocked_sum_test.cc"],
    deps = [
        ":cpu_executable",
        "//backends/cpu/testing:harness",
        "//backends/cpu/testing:kernel_builder",
        "//ir/base:scalar",
        "@gtest",
    ],
)

cc_library(
    name = "streaming_choice",
    srcs = ["streaming_choice.cc"],
    hdrs = ["streaming_choice.h"],
    deps = ["@absl"],
)

cc_test(
    name = "streaming_choice_test",
    srcs = ["streaming_choice_test.cc"],
    deps = [
        ":streaming_choice",
        "@gtest",
    ],
)

cc_library(
    name = "regroup",
    srcs = ["regroup.cc"],
    hdrs = ["regroup.h"],
    implementation_deps = ["//backends/cpu/simd:instruction_set"],
    deps = [":lane_packing"],
)

cc_simd_library(
    name = "lane_packing",
    srcs = ["lane_packing.cc"],
    hdrs = ["lane_packing.h"],
    deps = ["//backends/cpu/simd:instruction_set"],
)

cc_test(
    name = "regroup_test",
    srcs = ["regroup_test.cc"],
    deps = [
        ":regroup",
        "//backends/cpu/compiler:layout",
        "//backends/cpu/testing:harness",
        "//backends/cpu/testing:kernel_builder",
        "@gtest",
    ],
)

cc_test(
    name = "stencil_test",
    srcs = ["stencil_test.cc"],
    deps = [
        "//backends/cpu/compiler:layout",
        "//backends/cpu/testing:harness",
        "//backends/cpu/testing:kernel_builder",
        "@gtest",
    ],
)
