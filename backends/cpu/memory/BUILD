package(default_visibility = [
    "//backends:__subpackages__",
    "//bench:__pkg__",
])

cc_library(
    name = "allocator",
    hdrs = ["allocator.h"],
    deps = [
        "//backends:backend",
        "//ir:buffer",
    ],
)
