package(default_visibility = [
    "//backends/cpu:__subpackages__",
    "//bench:__pkg__",
])

cc_library(
    name = "code_options",
    hdrs = ["code_options.h"],
    deps = ["//backends/cpu/simd:instruction_set"],
)

cc_library(
    name = "blocks",
    srcs = ["blocks.cc"],
    hdrs = ["blocks.h"],
    visibility = ["//visibility:private"],
    deps = ["//ir/kernel"],
)

cc_library(
    name = "regrouping",
    srcs = ["regrouping.cc"],
    hdrs = ["regrouping.h"],
    implementation_deps = [
        ":blocks",
        "//backends/cpu/products:stage",
        "@absl",
    ],
    visibility = ["//visibility:private"],
    deps = ["//ir/kernel"],
)

cc_library(
    name = "pieces",
    srcs = ["pieces.cc"],
    hdrs = ["pieces.h"],
    implementation_deps = [":blocks"],
    visibility = ["//visibility:private"],
    deps = [
        ":regrouping",
        "//ir/kernel",
    ],
)

cc_library(
    name = "access_runs",
    srcs = ["access_runs.cc"],
    hdrs = ["access_runs.h"],
    implementation_deps = [":blocks"],
    visibility = ["//visibility:private"],
    deps = [
        ":pieces",
        ":row_indices",
        "//ir/kernel",
        "@absl",
    ],
)

cc_library(
    name = "layout",
    srcs = [
        "frame.cc",
        "layout.cc",
    ],
    hdrs = [
        "frame.h",
        "layout.h",
    ],
    implementation_deps = [
        ":blocks",
        "//backends/cpu:kernel_call",
        "//backends/cpu:regroup",
        "//backends/cpu/products:stage",
        "//ir/base:error",
        "//ir/base:external",
    ],
    deps = [
        ":access_runs",
        ":code_options",
        ":interior",
        ":pieces",
        ":regrouping",
        ":row_indices",
        "//backends/cpu/simd:instruction_set",
        "//ir/kernel",
    ],
)

cc_test(
    name = "layout_test",
    srcs = ["layout_test.cc"],
    deps = [
        ":layout",
        "//backends/cpu/testing:kernel_builder",
        "//backends/cpu/testing:sample_kernels",
        "@gtest",
    ],
)

cc_library(
    name = "lane_memory",
    srcs = [
        "lane_memory.cc",
        "lane_memory_rows.cc",
        "lane_memory_runs.cc",
    ],
    hdrs = ["lane_memory.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":layout",
        "//backends/cpu:kernel_call",
        "//backends/llvm:arithmetic",
        "//backends/llvm:builder",
        "//backends/llvm:emitter",
        "//ir/base:scalar",
        "@absl",
    ],
)

cc_library(
    name = "run_emitter",
    srcs = ["run_emitter.cc"],
    hdrs = ["run_emitter.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":access_runs",
        ":lane_memory",
        "//backends/llvm:emitter",
        "//ir/kernel",
        "@absl",
    ],
)

cc_library(
    name = "host_target",
    srcs = [
        "host_target.cc",
        "host_target_products.cc",
    ],
    hdrs = ["host_target.h"],
    implementation_deps = [
        "//backends/cpu/products",
        "//backends/cpu/products:stage",
    ],
    visibility = ["//visibility:private"],
    deps = [
        ":lane_memory",
        ":layout",
        ":run_emitter",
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
    name = "piece_emitter",
    srcs = ["piece_emitter.cc"],
    hdrs = ["piece_emitter.h"],
    implementation_deps = [":blocks"],
    visibility = ["//visibility:private"],
    deps = [
        ":host_target",
        ":layout",
        "//backends/llvm:emitter",
        "//ir/kernel",
    ],
)

cc_library(
    name = "group_emitter",
    srcs = ["group_emitter.cc"],
    hdrs = ["group_emitter.h"],
    implementation_deps = ["//backends/cpu:regroup"],
    visibility = ["//visibility:private"],
    deps = [
        ":host_target",
        ":layout",
        "//ir/kernel",
    ],
)

cc_library(
    name = "interior_emitter",
    srcs = ["interior_emitter.cc"],
    hdrs = ["interior_emitter.h"],
    visibility = ["//visibility:private"],
    deps = [
        ":host_target",
        ":interior",
        "//backends/llvm:builder",
        "//backends/llvm:emitter",
    ],
)

cc_library(
    name = "host_module",
    srcs = ["host_module.cc"],
    hdrs = ["host_module.h"],
    implementation_deps = [
        ":blocks",
        ":group_emitter",
        ":host_target",
        ":interior_emitter",
        ":piece_emitter",
        "//backends/llvm:emitter",
        "//ir/kernel:slot_table",
        "@absl",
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
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["*_test.cc"],
    ) + [
        "//backends/cpu:lane_packing.h",
        "//backends/cpu:regroup.h",
        "//backends/cpu:kernel_call.h",
        "//backends/cpu/products:products.h",
        "//backends/cpu/products:stage.h",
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
        "//backends/cpu:background",
        "//backends/cpu:regroup",
        "//backends/cpu/products",
        "//backends/cpu/threads:float_environment",
        "//backends/llvm:compiler",
        "//ir/base:error",
        "@absl",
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

cc_test(
    name = "access_runs_test",
    srcs = ["access_runs_test.cc"],
    deps = [
        ":access_runs",
        "//backends/cpu/testing:kernel_builder",
        "@gtest",
    ],
)

cc_library(
    name = "row_indices",
    srcs = ["row_indices.cc"],
    hdrs = ["row_indices.h"],
    deps = [
        "//ir/kernel",
        "@absl",
    ],
)

cc_library(
    name = "interior",
    srcs = ["interior.cc"],
    hdrs = ["interior.h"],
    deps = [
        ":access_runs",
        ":row_indices",
        "//ir/kernel",
        "@absl",
    ],
)
