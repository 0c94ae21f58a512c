load("//tools:hot_code.bzl", "HOT_COPTS")

package(default_visibility = [
    "//:upper_layers",
    "//ad:__subpackages__",
    "//backends/runtime:__pkg__",
    "//ir:__subpackages__",
])

cc_library(
    name = "body",
    hdrs = ["body.h"],
    deps = [
        "//ir/base:ref",
        "//ir/registry:graph",
        "//ir/registry:node",
        "@absl",
    ],
)

cc_library(
    name = "builder",
    srcs = ["builder.cc"],
    hdrs = ["builder.h"],
    copts = HOT_COPTS,
    implementation_deps = [":fast_math"],
    deps = [
        ":fold",
        "//ir/base:buffer",
        "//ir/base:error",
        "//ir/base:flags",
        "//ir/base:op",
        "//ir/base:ref",
        "//ir/base:scalar",
        "//ir/base:type",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "fast_math",
    srcs = ["fast_math.cc"],
    hdrs = ["fast_math.h"],
    copts = HOT_COPTS,
    deps = [
        "//ir/base:flags",
        "//ir/base:op",
        "//ir/base:scalar",
        "//ir/base:type",
        "//ir/registry:graph",
        "//ir/registry:node",
        "@absl",
    ],
)

cc_library(
    name = "fold",
    srcs = ["fold.cc"],
    hdrs = ["fold.h"],
    copts = HOT_COPTS,
    deps = [
        "//ir/base:flags",
        "//ir/base:op",
        "//ir/base:scalar",
        "//ir/math:expand",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "copy_body",
    srcs = ["copy_body.cc"],
    hdrs = ["copy_body.h"],
    implementation_deps = [
        ":external",
        ":product",
        "//ir/base:origin",
    ],
    deps = [
        ":body",
        ":builder",
        ":call",
        ":loop_check",
        ":memory",
        ":range_check",
        ":subgraph",
        "//ir/base:error",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "fused_reduce",
    srcs = ["fused_reduce.cc"],
    hdrs = ["fused_reduce.h"],
    implementation_deps = ["//ir/base:origin"],
    deps = [
        ":builder",
        ":copy_body",
        ":memory",
        ":range_check",
        ":subgraph",
        "//ir/base:routine",
        "//ir/base:scalar",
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
        "//ir/base:error",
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
        ":stencil",
        "//ir/base:error",
        "//ir/base:flags",
        "//ir/base:op",
        "//ir/base:routine",
        "//ir/base:scalar",
        "//ir/registry:graph",
        "//ir/registry:hints",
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
        ":stencil",
        "//ir/base:error",
        "//ir/base:flags",
        "//ir/base:short_lock",
        "//ir/registry:graph",
        "//ir/registry:node",
        "@absl",
    ],
)

cc_library(
    name = "reindex",
    srcs = ["reindex.cc"],
    hdrs = ["reindex.h"],
    implementation_deps = ["//ir/base:origin"],
    deps = [
        ":builder",
        ":subgraph",
        "//ir/base:scalar",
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
        "//ir/function",
        "//ir/registry:graph",
        "//ir/registry:node",
        "//ir/registry:node_list",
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
        "//ir/base:error",
        "//ir/base:flags",
        "//ir/base:scalar",
        "@gtest",
    ],
)

cc_library(
    name = "call",
    srcs = ["call.cc"],
    hdrs = ["call.h"],
    deps = [
        ":builder",
        ":memory",
        "//ir/function",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "placeholder",
    srcs = ["placeholder.cc"],
    hdrs = ["placeholder.h"],
    implementation_deps = ["//ir/base:error"],
    deps = [
        "//ir/base:type",
        "//ir/registry:graph",
    ],
)

cc_library(
    name = "external",
    srcs = ["external.cc"],
    hdrs = ["external.h"],
    implementation_deps = [
        ":builder",
        ":memory",
        "//ir/base:buffer",
        "//ir/base:error",
        "//ir/registry:graph",
    ],
    deps = [
        "//ir/base:external",
        "//ir/registry:var",
        "@absl",
    ],
)

cc_library(
    name = "product",
    srcs = ["product.cc"],
    hdrs = ["product.h"],
    implementation_deps = [
        ":builder",
        ":memory",
        "//ir/base:error",
        "//ir/base:flags",
    ],
    deps = [
        "//ir/base:matrix_shape",
        "//ir/base:op",
        "//ir/base:type",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "index_map",
    srcs = ["index_map.cc"],
    hdrs = ["index_map.h"],
    implementation_deps = ["//ir/base:per_thread"],
    deps = [
        ":reindex",
        ":subgraph",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "stencil",
    srcs = ["stencil.cc"],
    hdrs = ["stencil.h"],
    deps = [
        ":builder",
        ":formula_cache",
        ":index_map",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "signature",
    srcs = ["signature.cc"],
    hdrs = ["signature.h"],
    implementation_deps = ["//ir/base:prefetch"],
    deps = [
        "//ir/registry:graph",
        "//ir/registry:node",
        "//ir/registry:node_list",
        "@absl",
    ],
)

cc_library(
    name = "formula_cache",
    srcs = ["formula_cache.cc"],
    hdrs = ["formula_cache.h"],
    deps = [
        "//ir/base:origin",
        "//ir/base:per_thread",
        "//ir/base:short_lock",
        "//ir/base:trace_state",
        "//ir/base:type",
        "//ir/registry:graph",
        "@absl",
    ],
)
