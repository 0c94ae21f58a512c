cc_library(
    name = "interpreter",
    hdrs = ["interpreter.h"],
    visibility = [
        "//backends:__subpackages__",
        "//bench:__pkg__",
    ],
    deps = [
        "//backends/cpu:kernel_call",
        "//backends/cpu/simd:instruction_set",
        "//ir:kernel",
    ],
)
