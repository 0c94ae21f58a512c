package(default_visibility = [
    "//backends:__subpackages__",
    "//bench:__pkg__",
])

cc_library(
    name = "routines",
    hdrs = ["routines.h"],
    deps = [
        "//backends/cpu/threads:thread_pool",
        "//ir:buffer",
        "//ir:routine",
        "@absl",
    ],
)
