package(default_visibility = [
    "//backends:__subpackages__",
    "//bench:__pkg__",
])

cc_library(
    name = "float_environment",
    hdrs = ["float_environment.h"],
)

cc_library(
    name = "thread_pool",
    hdrs = ["thread_pool.h"],
    deps = ["@absl"],
)
