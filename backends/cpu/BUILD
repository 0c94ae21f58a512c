package(default_visibility = ["//backends/cpu:__subpackages__"])

cc_library(
    name = "kernel_call",
    hdrs = ["kernel_call.h"],
    visibility = [
        "//backends/cpu:__subpackages__",
        "//bench:__pkg__",
    ],
    deps = [
        "//ir:kernel",
        "//ir:op",
        "//ir:type",
    ],
)
