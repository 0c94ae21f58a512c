package(default_visibility = [
    "//:upper_layers",
    "//ad:__pkg__",
    "//backends/runtime:__pkg__",
    "//ir/schedule:__pkg__",
    "//ir/trace:__pkg__",
])

cc_library(
    name = "node",
    hdrs = ["node.h"],
    deps = [
        "//ir:buffer",
        "//ir:op",
        "//ir:routine",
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
    deps = [
        ":node",
        "//ir:error",
        "//ir:ref",
        "//ir:short_lock",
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
        "//ir:error",
        "@gtest",
    ],
)
