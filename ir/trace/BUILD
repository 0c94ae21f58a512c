package(default_visibility = [
    "//:upper_layers",
    "//ad:__pkg__",
    "//backends/runtime:__pkg__",
    "//ir/schedule:__pkg__",
])

cc_library(
    name = "body",
    hdrs = ["body.h"],
    deps = [
        "//ir:ref",
        "//ir/registry:graph",
        "//ir/registry:node",
        "@absl",
    ],
)

cc_library(
    name = "builder",
    srcs = ["builder.cc"],
    hdrs = ["builder.h"],
    deps = [
        ":fold",
        "//ir:buffer",
        "//ir:error",
        "//ir:flags",
        "//ir:op",
        "//ir:ref",
        "//ir:scalar",
        "//ir:type",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "fold",
    srcs = ["fold.cc"],
    hdrs = ["fold.h"],
    deps = [
        "//ir:flags",
        "//ir:op",
        "//ir:scalar",
        "//ir/math:expand",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "function",
    srcs = ["function.cc"],
    hdrs = ["function.h"],
    deps = [
        ":body",
        ":builder",
        ":loop_check",
        ":memory",
        ":range_check",
        ":subgraph",
        "//ir:error",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "fused_reduce",
    srcs = ["fused_reduce.cc"],
    hdrs = ["fused_reduce.h"],
    deps = [
        ":builder",
        ":function",
        ":memory",
        ":range_check",
        ":subgraph",
        "//ir:routine",
        "//ir:scalar",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "loop_check",
    srcs = ["loop_check.cc"],
    hdrs = ["loop_check.h"],
    deps = [
        ":body",
        ":subgraph",
        "//ir:error",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "memory",
    srcs = ["memory.cc"],
    hdrs = ["memory.h"],
    deps = [
        ":builder",
        ":reindex",
        "//ir:error",
        "//ir:flags",
        "//ir:op",
        "//ir:routine",
        "//ir:scalar",
        "//ir/registry:graph",
        "//ir/registry:node",
        "@absl",
    ],
)

cc_library(
    name = "range_check",
    srcs = ["range_check.cc"],
    hdrs = ["range_check.h"],
    deps = [
        ":builder",
        "//ir:error",
        "//ir:flags",
        "//ir:short_lock",
        "//ir/registry:graph",
        "//ir/registry:node",
        "@absl",
    ],
)

cc_library(
    name = "reindex",
    srcs = ["reindex.cc"],
    hdrs = ["reindex.h"],
    deps = [
        ":builder",
        ":subgraph",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "subgraph",
    srcs = ["subgraph.cc"],
    hdrs = ["subgraph.h"],
    deps = [
        ":builder",
        "//ir/registry:graph",
        "//ir/registry:node",
        "@absl",
    ],
)

cc_test(
    name = "builder_test",
    size = "small",
    srcs = ["builder_test.cc"],
    deps = [
        ":builder",
        ":memory",
        ":range_check",
        ":reindex",
        "//ir:error",
        "//ir:flags",
        "//ir:scalar",
        "@gtest",
    ],
)
