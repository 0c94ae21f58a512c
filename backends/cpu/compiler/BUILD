package(default_visibility = [
    "//backends/cpu:__subpackages__",
    "//bench:__pkg__",
])

cc_library(
    name = "pieces",
    srcs = ["pieces.cc"],
    hdrs = ["pieces.h"],
    visibility = ["//visibility:private"],
    deps = ["//ir/kernel"],
)

cc_library(
    name = "layout",
    srcs = ["layout.cc"],
    hdrs = ["layout.h"],
    deps = [
        ":pieces",
        "//backends/cpu:kernel_call",
        "//backends/cpu/simd:instruction_set",
        "//ir/base:error",
        "//ir/kernel",
    ],
)

cc_test(
    name = "layout_test",
    srcs = ["layout_test.cc"],
    deps = [
        ":layout",
        "//backends/cpu/testing:sample_kernels",
        "@gtest",
    ],
)

cc_library(
    name = "lane_memory",
    srcs = ["lane_memory.cc"],
    hdrs = ["lane_memory.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":layout",
        "//backends/cpu:kernel_call",
        "//backends/llvm:arithmetic",
        "//backends/llvm:builder",
        "//ir/base:scalar",
        "@absl",
    ],
)

cc_library(
    name = "host_target",
    srcs = ["host_target.cc"],
    hdrs = ["host_target.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":lane_memory",
        ":layout",
        "//backends:probe",
        "//backends/cpu:kernel_call",
        "//backends/llvm:arithmetic",
        "//backends/llvm:emitter",
        "//ir/base:error",
        "//ir/base:scalar",
        "//ir/kernel:slot_table",
    ],
)

cc_library(
    name = "host_module",
    srcs = ["host_module.cc"],
    hdrs = ["host_module.h"],
    implementation_deps = [
        ":host_target",
        "//backends/llvm:emitter",
        "//ir/kernel:slot_table",
    ],
    visibility = ["//visibility:private"],
    deps = [
        ":layout",
        "//backends/cpu:kernel_call",
    ],
)

# Any change to what shapes the code makes the disk cache miss, with no version number to forget.
genrule(
    name = "source_digest",
    srcs = [
        "compiled_kernel.cc",
        "host_module.cc",
        "host_target.cc",
        "lane_memory.cc",
        "layout.cc",
        "layout.h",
        "pieces.cc",
        "//backends/cpu:kernel_call.h",
        "//backends/llvm:code_sources",
        "//ir/kernel:slot_table.cc",
        "//ir/kernel:slot_table.h",
    ],
    outs = ["source_digest.h"],
    cmd = "printf 'constexpr char kSourceDigest[] = \"%.32s\";\\n' \"$$(cat $(SRCS) | sha256sum)\" > $@",
    visibility = ["//visibility:private"],
)

cc_library(
    name = "compiled_kernel",
    srcs = [
        "compiled_kernel.cc",
        "source_digest.h",
    ],
    hdrs = ["compiled_kernel.h"],
    implementation_deps = [
        "//backends/cpu/threads:float_environment",
        "//backends/llvm:compiler",
        "//ir/base:error",
    ],
    deps = [
        ":host_module",
        ":layout",
        "//backends:backend",
        "//backends/cpu:kernel_call",
        "//backends/disk_cache",
        "//backends/llvm:linker",
    ],
)
