package(default_visibility = [
    "//:upper_layers",
    "//ad:__subpackages__",
])

cc_library(
    name = "custom",
    srcs = ["custom.cc"],
    hdrs = ["custom.h"],
    deps = [
        ":memory",
        "//ad/sweep:gradient_flags",
        "//ad/sweep:traversal",
        "//ad/tape",
        "//ad/tape:references",
        "//ad/tape:rule",
        "//ir/base:error",
        "//ir/base:ref",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "@absl",
    ],
)

cc_library(
    name = "custom_jvp",
    srcs = ["custom_jvp.cc"],
    hdrs = ["custom_jvp.h"],
    implementation_deps = [
        "//ad/sweep",
        "//ad/tape:record",
        "//ad/tape:rule",
        "//ad/tape:slice",
        "//ir/base:error",
        "//ir/trace:builder",
        "//ir/trace:memory",
    ],
    deps = [
        "//ad/tape",
        "//ad/tape:ops",
        "//ad/tape:references",
        "//ir/base:ref",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "memory",
    srcs = [
        "memory.cc",
        "memory_locals.cc",
    ],
    hdrs = ["memory.h"],
    implementation_deps = ["//ir/trace:fast_math"],
    deps = [
        "//ad/tape",
        "//ad/tape:ops",
        "//ad/tape:plain_rule",
        "//ad/tape:rule",
        "//ir/base:error",
        "//ir/base:op",
        "//ir/base:scalar",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "//ir/trace:reindex",
        "//ir/trace:stencil",
        "@absl",
    ],
)

cc_library(
    name = "reduce",
    srcs = ["reduce.cc"],
    hdrs = ["reduce.h"],
    deps = [
        ":memory",
        "//ad/tape",
        "//ad/tape:ops",
        "//ad/tape:plain_rule",
        "//ad/tape:rule",
        "//ir/base:error",
        "//ir/base:op",
        "//ir/base:routine",
        "//ir/base:scalar",
        "//ir/trace:builder",
        "//ir/trace:formula_cache",
        "//ir/trace:fused_reduce",
        "//ir/trace:memory",
        "@absl",
    ],
)

cc_library(
    name = "length",
    srcs = ["length.cc"],
    hdrs = ["length.h"],
    deps = [
        "//ad/tape",
        "//ad/tape:magnitude",
        "//ad/tape:ops",
        "//ad/tape:rule",
        "//ir/base:op",
        "//ir/base:scalar",
        "@absl",
    ],
)

cc_library(
    name = "product",
    srcs = ["product.cc"],
    hdrs = ["product.h"],
    implementation_deps = [
        ":memory",
        "//ad/tape:ops",
        "//ad/tape:rule",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "//ir/trace:product",
    ],
    deps = [
        "//ad/tape",
        "//ad/tape:vars_of",
        "//ir/base:matrix_shape",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_test(
    name = "product_test",
    size = "small",
    srcs = ["product_test.cc"],
    deps = [
        ":product",
        "//ad/sweep:transform",
        "//ad/tape:ops",
        "//backends/runtime:for_tests",
        "//ir/base:scalar",
        "//ir/trace:builder",
        "@gtest",
    ],
)
