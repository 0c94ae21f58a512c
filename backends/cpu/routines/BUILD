load("//backends/cpu/simd:defs.bzl", "VECTOR_COPTS", "cc_simd_library")

cc_library(
    name = "work",
    hdrs = ["work.h"],
    deps = [
        "//backends/cpu/memory:allocator",
        "//backends/cpu/simd:instruction_set",
        "//backends/cpu/threads:thread_pool",
        "//ir/base:routine",
    ],
)

cc_library(
    name = "factorizations",
    srcs = ["factorizations.cc"],
    hdrs = ["factorizations.h"],
    implementation_deps = ["@eigen"],
)

[cc_simd_library(
    name = name,
    srcs = [name + ".cc"],
    hdrs = [name + ".h"],
    deps = ["//backends/cpu/simd:combine"],
) for name in [
    "matmul_loops",
    "reduce_loops",
]]

[cc_library(
    name = name,
    srcs = [name + ".cc"],
    hdrs = [name + ".h"],
    copts = VECTOR_COPTS,
    implementation_deps = deps,
    deps = [":work"],
) for name, deps in {
    "argsort": ["//ir/base:primitives"],
    "compress": [],
    "linalg": [":factorizations"],
    "matmul": [
        ":matmul_loops",
        ":reduce",
    ],
    "reduce": [":reduce_loops"],
    "scan": ["//backends/cpu/simd:combine"],
}.items()]

cc_library(
    name = "routines",
    srcs = ["routines.cc"],
    hdrs = ["routines.h"],
    copts = VECTOR_COPTS,
    implementation_deps = [
        ":argsort",
        ":compress",
        ":linalg",
        ":matmul",
        ":reduce",
        ":scan",
        "//backends/cpu/simd:combine",
        "//ir/base:error",
    ],
    visibility = [
        "//backends/cpu:__subpackages__",
        "//bench:__pkg__",
    ],
    deps = [
        "//backends:backend",
        "//backends/cpu/simd:instruction_set",
        "//backends/cpu/threads:thread_pool",
        "//ir/base:buffer",
        "//ir/base:routine",
        "@absl",
    ],
)

cc_test(
    name = "routines_test",
    srcs = ["routines_test.cc"],
    copts = VECTOR_COPTS,
    deps = [
        ":routines",
        "//backends/cpu/simd:combine",
        "//ir/base:error",
        "//ir/base:scalar",
        "@gtest",
    ],
)
