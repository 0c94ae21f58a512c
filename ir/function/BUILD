package(default_visibility = [
    "//:upper_layers",
    "//ad:__subpackages__",
    "//backends/runtime:__pkg__",
    "//ir:__subpackages__",
])

cc_library(
    name = "program",
    hdrs = ["program.h"],
    deps = [
        "//ir/base:buffer",
        "//ir/base:op",
        "//ir/base:routine",
        "//ir/base:type",
        "@absl",
    ],
)
