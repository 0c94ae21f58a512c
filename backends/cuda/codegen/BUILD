package(default_visibility = [
    "//backends/cuda:__subpackages__",
    "//bench:__pkg__",
])

# What PTX depends on, for the keys of the disk cache.
filegroup(
    name = "code_sources",
    srcs = glob(
        [
            "*.cc",
            "*.h",
        ],
        exclude = ["*_test.cc"],
    ),
)

cc_library(
    name = "gpu",
    srcs = ["gpu.cc"],
    hdrs = ["gpu.h"],
    implementation_deps = [
        "//backends/llvm:arithmetic",
        "//backends/llvm:builder",
        "//ir/base:error",
    ],
    deps = [
        "//ir/base:op",
        "@absl",
    ],
)

cc_library(
    name = "approximations",
    srcs = ["approximations.cc"],
    hdrs = ["approximations.h"],
    deps = [
        ":gpu",
        "//ir/base:error",
        "//ir/base:scalar",
    ],
)

cc_library(
    name = "collectives",
    srcs = ["collectives.cc"],
    hdrs = ["collectives.h"],
    deps = [
        ":gpu",
        "//ir/base:scalar",
    ],
)

cc_library(
    name = "atomics",
    srcs = ["atomics.cc"],
    hdrs = ["atomics.h"],
    deps = [
        ":collectives",
        ":gpu",
        "//ir/base:scalar",
    ],
)

cc_library(
    name = "layout",
    srcs = ["layout.cc"],
    hdrs = ["layout.h"],
    deps = [
        ":gpu",
        "//ir/kernel",
        "//ir/kernel:packed_access",
    ],
)

cc_library(
    name = "totals",
    srcs = ["totals.cc"],
    hdrs = ["totals.h"],
    implementation_deps = [":collectives"],
    deps = [
        ":gpu",
        ":layout",
        "//ir/kernel",
        "@absl",
    ],
)

cc_library(
    name = "kernel_code",
    srcs = ["kernel_code.cc"],
    hdrs = ["kernel_code.h"],
    implementation_deps = [
        ":approximations",
        ":atomics",
        ":collectives",
        ":totals",
        "//backends/llvm:emitter",
        "//ir/base:error",
        "//ir/kernel:slot_table",
        "//ir/kernel:widened_term",
        "@absl",
    ],
    deps = [
        ":gpu",
        ":layout",
    ],
)

cc_library(
    name = "ptx",
    srcs = ["ptx.cc"],
    hdrs = ["ptx.h"],
    implementation_deps = [
        "//backends/llvm:builder",
        "//backends/llvm:compiler",
    ],
    deps = [":gpu"],
)
