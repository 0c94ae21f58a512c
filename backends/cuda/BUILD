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
    name = "context",
    srcs = ["context.cc"],
    hdrs = ["context.h"],
    deps = [":driver"],
)

cc_library(
    name = "graphs",
    srcs = ["graphs.cc"],
    hdrs = ["graphs.h"],
    deps = [
        ":driver",
        "@absl",
    ],
)

cc_library(
    name = "stream",
    srcs = ["stream.cc"],
    hdrs = ["stream.h"],
    deps = [
        ":context",
        ":driver",
        ":graphs",
        "@absl",
    ],
)

cc_library(
    name = "device",
    srcs = ["device.cc"],
    hdrs = ["device.h"],
    deps = [
        ":context",
        ":driver",
        ":stream",
    ],
)

cc_library(
    name = "block_cache",
    srcs = ["block_cache.cc"],
    hdrs = ["block_cache.h"],
    deps = ["@absl"],
)

cc_test(
    name = "block_cache_test",
    size = "small",
    srcs = ["block_cache_test.cc"],
    deps = [
        ":block_cache",
        "@gtest",
    ],
)

cc_library(
    name = "released_exports",
    srcs = ["released_exports.cc"],
    hdrs = ["released_exports.h"],
    deps = [
        ":context",
        "//ir/base:buffer",
        "@absl",
    ],
)

cc_library(
    name = "memory",
    srcs = ["memory.cc"],
    hdrs = ["memory.h"],
    deps = [
        ":block_cache",
        ":device",
        ":released_exports",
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
        "//ir/kernel:packed_access.cc",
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
    name = "sharing",
    srcs = ["sharing.cc"],
    hdrs = ["sharing.h"],
    implementation_deps = [
        ":devices",
        "//backends/cuda/routines:device_state",
        "//ir/base:error",
    ],
    visibility = ["//:upper_layers"],
    deps = ["//ir/base:buffer"],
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
        "//backends:__subpackages__",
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
        "//backends/cuda/codegen:layout",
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
