load("//backends/cuda/testing:defs.bzl", "cuda_test")

package(default_visibility = [":__subpackages__"])

cc_library(
    name = "driver",
    srcs = ["driver.cc"],
    hdrs = ["driver.h"],
    linkopts = ["-ldl"],
    visibility = [
        ":__subpackages__",
        "//tests:__subpackages__",
    ],
    deps = [
        "//ir/base:error",
        "@cuda",
    ],
)

cc_library(
    name = "device",
    srcs = ["device.cc"],
    hdrs = ["device.h"],
    deps = [":driver"],
)

cc_library(
    name = "memory",
    srcs = ["memory.cc"],
    hdrs = ["memory.h"],
    deps = [
        ":device",
        "//backends:async",
        "//backends:backend",
        "//ir/base:error",
    ],
)

# Any change to what shapes the code makes the disk cache miss.
genrule(
    name = "source_digest",
    srcs = [
        "//backends/cuda/codegen:code_sources",
        "//backends/cuda/routines:code_sources",
        "//backends/llvm:code_sources",
        "//ir/kernel:slot_table.cc",
        "//ir/kernel:slot_table.h",
    ],
    outs = ["source_digest.h"],
    cmd = "printf 'constexpr char kSourceDigest[] = \"%.32s\";\\n' \"$$(cat $(SRCS) | sha256sum)\" > $@",
)

cc_library(
    name = "module",
    srcs = [
        "module.cc",
        "source_digest.h",
    ],
    hdrs = ["module.h"],
    implementation_deps = [
        "//backends/disk_cache",
        "//backends/llvm:compiler",
        "//ir/base:error",
    ],
    deps = [
        ":device",
        "//backends:backend",
        "//backends/cuda/codegen:layout",
        "//backends/cuda/codegen:ptx",
    ],
)

cc_library(
    name = "devices",
    srcs = ["devices.cc"],
    hdrs = ["devices.h"],
    implementation_deps = [
        "//backends/cuda/routines:device_state",
        "//ir/base:error",
    ],
    visibility = [
        "//:upper_layers",
        "//backends:__pkg__",
        "//backends/cuda:__subpackages__",
    ],
)

cc_library(
    name = "cuda_executable",
    srcs = ["cuda_executable.cc"],
    hdrs = ["cuda_executable.h"],
    implementation_deps = [
        ":devices",
        "//backends/cuda/codegen:kernel_code",
        "//backends/cuda/routines:device_state",
        "//backends/cuda/routines:setup",
    ],
    deps = ["//backends:async"],
)

cc_library(
    name = "cuda_backend",
    srcs = ["cuda_backend.cc"],
    hdrs = ["cuda_backend.h"],
    implementation_deps = [
        ":cuda_executable",
        ":devices",
        "//backends/cuda/routines",
        "//backends/cuda/routines:device_state",
        "//backends/cuda/routines:setup",
    ],
    visibility = [
        ":__subpackages__",
        "//backends:__pkg__",
    ],
    deps = ["//backends:backend"],
)

cuda_test(
    name = "cuda_executable_test",
    srcs = ["cuda_executable_test.cc"],
    deps = [
        ":cuda_executable",
        "//backends/cpu/testing:kernel_builder",
        "//backends/cpu/testing:sample_kernels",
    ],
)

[cuda_test(
    name = name,
    srcs = ["//backends/cpu:%s.cc" % name],
    args = ["--gtest_filter=-*TooLargeToOptimize*"],  # That limit is the CPU's.
    deps = [
        "//backends/cpu/testing:kernel_builder",
        "//backends/cpu/testing:sample_kernels",
    ],
) for name in [
    "functions_test",
    "indexed_access_test",
    "primitives_test",
    "random_kernels_test",
]]
