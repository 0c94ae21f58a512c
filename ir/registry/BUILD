load("//tools:hot_code.bzl", "HOT_COPTS")

package(default_visibility = [
    "//:upper_layers",
    "//ad:__subpackages__",
    "//backends/runtime:__pkg__",
    "//ir:__subpackages__",
])

cc_library(
    name = "node",
    hdrs = ["node.h"],
    deps = [
        "//ir/base:buffer",
        "//ir/base:op",
        "//ir/base:routine",
        "//ir/base:type",
        "@absl",
    ],
)

# Handles, scopes and the store own one another, so they form one library.
cc_library(
    name = "graph",
    srcs = [
        "graph.cc",
        "scope.cc",
    ],
    hdrs = [
        "graph.h",
        "scope.h",
        "var.h",
        "width.h",
    ],
    copts = HOT_COPTS,
    implementation_deps = [
        "//ir/base:origin",
        "//ir/base:pool",
        "//ir/base:prefetch",
    ],
    deps = [
        ":node",
        "//ir/base:buffer",
        "//ir/base:error",
        "//ir/base:ref",
        "//ir/base:short_lock",
        "//ir/base:trace_state",
        "//ir/base:type",
        "@absl",
    ],
)

alias(
    name = "var",
    actual = ":graph",
)

alias(
    name = "scope",
    actual = ":graph",
)

cc_test(
    name = "graph_test",
    size = "small",
    srcs = ["graph_test.cc"],
    deps = [
        ":graph",
        "//ir/base:error",
        "@gtest",
    ],
)

cc_library(
    name = "hints",
    hdrs = ["hints.h"],
    deps = [":node"],
)

cc_library(
    name = "node_list",
    hdrs = ["node_list.h"],
    deps = [":node"],
)
