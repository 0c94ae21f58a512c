package(default_visibility = ["//backends:__subpackages__"])

cc_library(
    name = "harness",
    testonly = True,
    srcs = ["harness.cc"],
    hdrs = ["harness.h"],
    deps = [
        "//backends/cpu/testing:comparison",
        "//backends/cuda:cuda_backend",
        "//backends/cuda:devices",
        "//backends/cuda/routines:device_state",
        "//ir/base:scalar",
        "@gtest",
    ],
)

cc_binary(
    name = "libcublas.so.11",
    testonly = True,
    srcs = ["fake_cublas.cc"],
    linkshared = True,
    deps = ["//backends/cuda:driver"],
)
