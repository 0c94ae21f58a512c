load("//tools:hot_code.bzl", "HOT_COPTS")

package(default_visibility = [
    "//backends/cpu:__subpackages__",
    "//bench:__pkg__",
])

cc_library(
    name = "allocator",
    srcs = ["allocator.cc"],
    hdrs = ["allocator.h"],
    copts = HOT_COPTS,
    deps = [
        "//backends:backend",
        "//ir/base:buffer",
        "//ir/base:error",
    ],
)

cc_test(
    name = "allocator_test",
    srcs = ["allocator_test.cc"],
    deps = [
        ":allocator",
        "//ir/base:error",
        "@gtest",
    ],
)
