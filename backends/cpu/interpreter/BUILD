load("//backends/cpu/simd:defs.bzl", "VECTOR_COPTS", "cc_simd_library")

cc_library(
    name = "bytecode",
    hdrs = ["bytecode.h"],
    deps = ["//backends/cpu:kernel_call"],
)

cc_simd_library(
    name = "vector_handlers",
    srcs = ["vector_handlers.cc"],
    hdrs = ["vector_handlers.h"],
    deps = [
        ":bytecode",
        "//backends/cpu/simd:combine",
        "//backends/cpu/simd:instruction_set",
        "//ir/base:primitives",
    ],
)

cc_library(
    name = "scalar_handlers",
    srcs = ["scalar_handlers.cc"],
    hdrs = ["scalar_handlers.h"],
    copts = VECTOR_COPTS,
    implementation_deps = [
        "//backends:probe",
        "//backends/cpu/scatter:combine_atomically",
        "//backends/cpu/simd:combine",
        "//ir/base:external",
        "//ir/base:primitives",
    ],
    deps = [":bytecode"],
)

cc_library(
    name = "placement",
    srcs = ["placement.cc"],
    hdrs = ["placement.h"],
    deps = ["//ir/kernel"],
)

cc_library(
    name = "registers",
    hdrs = ["registers.h"],
    deps = [
        ":bytecode",
        "//ir/base:type",
    ],
)

cc_library(
    name = "memory_layout",
    srcs = ["memory_layout.cc"],
    hdrs = ["memory_layout.h"],
    implementation_deps = ["//backends/cpu/products:stage"],
    deps = [
        ":bytecode",
        ":registers",
        "//backends/cpu:kernel_call",
        "//ir/kernel",
    ],
)

cc_library(
    name = "assemble",
    srcs = ["assemble.cc"],
    hdrs = ["assemble.h"],
    implementation_deps = [
        ":memory_layout",
        ":placement",
        ":product_handlers",
        ":registers",
        ":scalar_handlers",
        ":vector_handlers",
        "//ir/base:error",
        "//ir/kernel:slot_table",
    ],
    deps = [
        ":bytecode",
        "//backends/cpu/simd:instruction_set",
    ],
)

cc_library(
    name = "interpreter",
    srcs = ["interpreter.cc"],
    hdrs = ["interpreter.h"],
    implementation_deps = [":assemble"],
    visibility = [
        "//backends/cpu:__subpackages__",
        "//bench:__pkg__",
    ],
    deps = [
        "//backends/cpu:kernel_call",
        "//backends/cpu/simd:instruction_set",
        "//ir/kernel",
    ],
)

[cc_test(
    name = name + "_test",
    srcs = [name + "_test.cc"],
    deps = [
        ":" + name,
        "//backends/cpu/testing:sketch",
        "@gtest",
    ],
) for name in [
    "interpreter",
    "placement",
    "vector_handlers",
]]

cc_library(
    name = "product_handlers",
    srcs = ["product_handlers.cc"],
    hdrs = ["product_handlers.h"],
    implementation_deps = [
        "//backends/cpu/products",
        "//backends/cpu/products:stage",
    ],
    deps = [
        ":bytecode",
    ],
)
