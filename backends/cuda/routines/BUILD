load("//backends/cuda/testing:defs.bzl", "cuda_test")

package(default_visibility = ["//backends/cuda:__subpackages__"])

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
    name = "cublas",
    srcs = ["cublas.cc"],
    hdrs = ["cublas.h"],
    deps = [
        "//backends/cuda:device",
        "//ir/base:routine",
    ],
)

cc_library(
    name = "device_state",
    srcs = ["device_state.cc"],
    hdrs = ["device_state.h"],
    deps = [
        ":cublas",
        "//backends/cuda:device",
        "//backends/cuda:memory",
        "//backends/cuda:module",
        "//backends/cuda/codegen:gpu",
        "//backends/cuda/codegen:layout",
        "//backends/cuda/codegen:ptx",
        "@absl",
    ],
)

[cc_library(
    name = name,
    srcs = [name + ".cc"],
    hdrs = [name + ".h"],
    implementation_deps = deps,
    deps = [":device_state"],
) for name, deps in {
    "argsort": [
        ":scan",
        "//ir/base:scalar",
    ],
    "matmul": [
        ":reduce",
        "//backends/cuda/codegen:collectives",
    ],
    "reduce": ["//backends/cuda/codegen:collectives"],
    "routines": [
        ":argsort",
        ":matmul",
        ":reduce",
        ":scan",
        "//ir/base:error",
    ],
    "scan": ["//backends/cuda/codegen:collectives"],
    "setup": [],
}.items()]

cuda_test(
    name = "routines_test",
    srcs = ["routines_test.cc"],
    data = ["//backends/cuda/testing:libcublas.so.11"],
    library_path = ["backends/cuda/testing"],
    deps = ["//backends/cpu:cpu_backend"],
)
