package(default_visibility = [
    "//:upper_layers",
    "//ad:__subpackages__",
    "//ir:__subpackages__",
])

cc_library(
    name = "batch",
    srcs = ["batch.cc"],
    hdrs = ["batch.h"],
    implementation_deps = [
        ":batch_layout",
        ":batch_sums",
        ":member_graph",
        ":offset_arrays",
        ":sparse_members",
        "//ir/base:error",
        "//ir/base:flags",
        "//ir/base:origin",
        "//ir/schedule:iterate",
        "//ir/trace:builder",
        "//ir/trace:call",
        "//ir/trace:copy_body",
        "//ir/trace:memory",
        "//ir/trace:placeholder",
    ],
    deps = [
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "batch_layout",
    srcs = ["batch_layout.cc"],
    hdrs = ["batch_layout.h"],
    implementation_deps = [
        "//ir/base:error",
        "//ir/trace:builder",
        "//ir/trace:fused_reduce",
        "//ir/trace:memory",
    ],
    deps = [
        "//ir/base:routine",
        "//ir/base:type",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "batch_sums",
    srcs = ["batch_sums.cc"],
    hdrs = ["batch_sums.h"],
    deps = [
        ":member_graph",
        ":member_iteration",
        "//ir/registry:graph",
        "//ir/trace:subgraph",
        "@absl",
    ],
)

cc_test(
    name = "batch_test",
    size = "small",
    srcs = ["batch_test.cc"],
    deps = [
        ":batch",
        ":offset_arrays",
        ":outline",
        "//ir/function",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "//ir/trace:placeholder",
        "//ir/trace:subgraph",
        "@gtest",
    ],
)

cc_library(
    name = "member_graph",
    srcs = ["member_graph.cc"],
    hdrs = ["member_graph.h"],
    implementation_deps = [":member_iteration"],
    deps = [
        "//ir/base:routine",
        "//ir/registry:graph",
        "//ir/trace:subgraph",
        "@absl",
    ],
)

cc_library(
    name = "member_iteration",
    srcs = ["member_iteration.cc"],
    hdrs = ["member_iteration.h"],
    implementation_deps = [
        "//ir/base:origin",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "//ir/trace:placeholder",
        "@absl",
    ],
    deps = [
        "//ir/function:procedure",
        "//ir/registry:graph",
        "//ir/trace:subgraph",
    ],
)

cc_library(
    name = "offset_arrays",
    srcs = ["offset_arrays.cc"],
    hdrs = ["offset_arrays.h"],
    implementation_deps = [
        "//ir/base:error",
        "@absl",
    ],
    deps = [
        "//ir/base:op",
        "//ir/function",
    ],
)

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
        "//ir/trace:builder",
        "//ir/trace:call",
        "//ir/trace:copy_body",
        "//ir/trace:memory",
    ],
    deps = [
        "//ir/function",
        "//ir/registry:graph",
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

cc_library(
    name = "sparse_members",
    srcs = ["sparse_members.cc"],
    hdrs = ["sparse_members.h"],
    implementation_deps = [
        "//ir/base:flags",
        "//ir/base:routine",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "//ir/trace:stencil",
    ],
    deps = [
        ":batch_layout",
        ":member_graph",
        "//ir/base:op",
        "//ir/registry:graph",
        "//ir/trace:subgraph",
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
