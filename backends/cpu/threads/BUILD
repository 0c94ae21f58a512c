package(default_visibility = [
    "//backends/cpu:__subpackages__",
    "//bench:__pkg__",
])

cc_library(
    name = "float_environment",
    hdrs = ["float_environment.h"],
)

cc_library(
    name = "affinity",
    srcs = ["affinity.cc"],
    hdrs = ["affinity.h"],
    linkopts = ["-ldl"],
)

cc_test(
    name = "affinity_test",
    srcs = ["affinity_test.cc"],
    deps = [
        ":affinity",
        "@gtest",
    ],
)

cc_library(
    name = "core_count",
    srcs = ["core_count.cc"],
    hdrs = ["core_count.h"],
    visibility = ["//visibility:private"],
    deps = ["@absl"],
)

cc_test(
    name = "core_count_test",
    srcs = ["core_count_test.cc"],
    deps = [
        ":core_count",
        "@gtest",
    ],
)

cc_library(
    name = "thread_pool",
    srcs = ["thread_pool.cc"],
    hdrs = ["thread_pool.h"],
    visibility = [
        "//backends/cpu:__subpackages__",
        "//backends/runtime:__pkg__",
        "//bench:__pkg__",
    ],
    deps = [
        ":affinity",
        ":core_count",
        ":float_environment",
        "@absl",
    ],
)

cc_test(
    name = "thread_pool_test",
    srcs = ["thread_pool_test.cc"],
    deps = [
        ":thread_pool",
        "@gtest",
    ],
)
