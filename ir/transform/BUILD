package(default_visibility = [
    "//:upper_layers",
    "//ad:__subpackages__",
    "//ir:__subpackages__",
])

cc_library(
    name = "outline",
    srcs = ["outline.cc"],
    hdrs = ["outline.h"],
    implementation_deps = [
        "//ir/base:origin",
        "//ir/trace:builder",
    ],
    deps = [
        "//ir/function",
        "//ir/registry:graph",
        "//ir/trace:subgraph",
        "@absl",
    ],
)

cc_library(
    name = "inline",
    srcs = ["inline.cc"],
    hdrs = ["inline.h"],
    implementation_deps = [
        "//ir/base:origin",
        "//ir/trace:external",
    ],
    deps = [
        "//ir/function",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:call",
        "//ir/trace:copy_body",
        "//ir/trace:memory",
        "@absl",
    ],
)

cc_library(
    name = "lift",
    srcs = ["lift.cc"],
    hdrs = ["lift.h"],
    deps = [
        "//ir/base:short_lock",
        "//ir/function",
        "@absl",
    ],
)

cc_test(
    name = "transform_test",
    size = "small",
    srcs = ["transform_test.cc"],
    deps = [
        ":inline",
        ":lift",
        ":outline",
        "//ir/base:error",
        "//ir/function",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "@gtest",
    ],
)
