exports_files(
    [
        "entry.cc",
        "entry.h",
    ],
    visibility = ["//tests/fuzz:__pkg__"],
)

cc_library(
    name = "entry",
    srcs = ["entry.cc"],
    hdrs = ["entry.h"],
    implementation_deps = [
        "@absl",
        "@llvm",
    ],
)

cc_library(
    name = "disk_cache",
    srcs = ["disk_cache.cc"],
    hdrs = ["disk_cache.h"],
    implementation_deps = [
        ":entry",
        "@absl",
    ],
    visibility = [
        "//:upper_layers",
        "//backends/cpu:__subpackages__",
        "//backends/cuda:__subpackages__",
        "//backends/runtime:__pkg__",
    ],
)

cc_test(
    name = "disk_cache_test",
    srcs = ["disk_cache_test.cc"],
    deps = [
        ":disk_cache",
        ":entry",
        "@gtest",
    ],
)
