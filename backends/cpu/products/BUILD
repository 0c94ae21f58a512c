load("//backends/cpu/simd:defs.bzl", "cc_simd_library")

package(default_visibility = ["//backends/cpu:__subpackages__"])

exports_files([
    "products.h",
    "stage.h",
])

cc_simd_library(
    name = "microkernels",
    srcs = ["microkernels.cc"],
    hdrs = ["microkernels.h"],
    deps = [
        "//backends/cpu/simd:instruction_set",
        "//ir/base:half",
    ],
)

cc_library(
    name = "stage",
    srcs = ["stage.cc"],
    hdrs = ["stage.h"],
    deps = [
        "//ir/base:matrix_shape",
        "//ir/kernel",
    ],
)

cc_library(
    name = "products",
    srcs = ["products.cc"],
    hdrs = ["products.h"],
    implementation_deps = [
        ":microkernels",
        ":stage",
        "//ir/base:half",
    ],
    deps = [
        "//backends/cpu:kernel_call",
    ],
)

cc_test(
    name = "microkernels_test",
    size = "small",
    srcs = ["microkernels_test.cc"],
    deps = [
        ":microkernels",
        "@gtest",
    ],
)
