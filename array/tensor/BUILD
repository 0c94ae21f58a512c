package(default_visibility = [
    "//array:__subpackages__",
    "//bench:__subpackages__",
    "//capi:__pkg__",
    "//interop:__subpackages__",
    "//python:__subpackages__",
])

cc_library(
    name = "access",
    srcs = ["access.cc"],
    hdrs = ["access.h"],
    implementation_deps = [
        ":components",
        ":reduce",
        ":view",
        "//ad/function:access",
        "//ir/base:error",
        "//ir/trace:builder",
        "//ir/trace:range_check",
    ],
    deps = [
        "//array/core:array",
        "//array/core:array_type",
        "//ir/base:op",
        "//ir/registry:graph",
        "//ir/registry:var",
        "@absl",
    ],
)

cc_library(
    name = "assemble",
    srcs = ["assemble.cc"],
    hdrs = ["assemble.h"],
    implementation_deps = [
        "//ad/tape:ops",
        "//ad/tape:rule",
        "//backends/runtime:transfer",
        "//ir/base:error",
        "//ir/base:op",
        "//ir/trace:builder",
        "//ir/trace:memory",
    ],
    deps = [
        ":view",
        "//ad/tape",
        "//ad/tape:plain_rule",
        "@absl",
    ],
)

cc_library(
    name = "broadcast",
    srcs = ["broadcast.cc"],
    hdrs = ["broadcast.h"],
    implementation_deps = ["//ir/base:error"],
    deps = [
        ":view",
        "//ad/tape",
        "//array/core:array",
        "@absl",
    ],
)

cc_library(
    name = "components",
    srcs = ["components.cc"],
    hdrs = ["components.h"],
    implementation_deps = [
        "//backends/runtime:transfer",
        "//ir/base:error",
        "//ir/trace:builder",
    ],
    deps = [
        "//ad/tape",
        "//array/core:array",
        "//array/core:array_type",
        "@absl",
    ],
)

cc_library(
    name = "einsum",
    srcs = ["einsum.cc"],
    hdrs = ["einsum.h"],
    implementation_deps = [
        ":matmul",
        ":reduce",
        "//ad/tape:ops",
        "//ir/base:error",
        "//ir/trace:builder",
    ],
    deps = [
        ":view",
        "//ir/base:type",
        "@absl",
    ],
)

cc_library(
    name = "filter",
    srcs = ["filter.cc"],
    hdrs = ["filter.h"],
    implementation_deps = [
        "//ad/rules:memory",
        "//ad/tape:ops",
        "//backends/runtime:transfer",
        "//ir/base:error",
        "//ir/base:op",
        "//ir/trace:builder",
        "//ir/trace:memory",
    ],
    deps = [
        ":view",
        "//ad/tape",
        "@absl",
    ],
)

cc_library(
    name = "index",
    srcs = ["index.cc"],
    hdrs = ["index.h"],
    implementation_deps = [
        ":broadcast",
        ":scan",
        "//ad/function:access",
        "//ad/function:region",
        "//ad/rules:memory",
        "//ad/tape:ops",
        "//ir/base:error",
        "//ir/base:op",
        "//ir/registry:graph",
        "//ir/registry:scope",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "//ir/trace:range_check",
    ],
    deps = [
        ":view",
        "//array/core:array",
        "//ir/base:type",
        "@absl",
    ],
)

cc_library(
    name = "matmul",
    srcs = ["matmul.cc"],
    hdrs = ["matmul.h"],
    implementation_deps = [
        ":broadcast",
        "//ad/rules:reduce",
        "//ad/tape:ops",
        "//ir/base:error",
        "//ir/base:routine",
    ],
    deps = [
        ":view",
        "@absl",
    ],
)

cc_library(
    name = "reduce",
    srcs = ["reduce.cc"],
    hdrs = ["reduce.h"],
    implementation_deps = [
        ":components",
        "//ad/rules:reduce",
        "//ad/tape:ops",
        "//array/core:convert",
        "//array/core:elementwise",
        "//ir/base:error",
        "//ir/base:routine",
        "//ir/base:scalar",
        "//ir/trace:builder",
        "//ir/trace:fast_math",
    ],
    deps = [
        ":view",
        "//ad/tape",
        "//array/core:array",
        "//ir/base:op",
        "@absl",
    ],
)

cc_library(
    name = "reshape",
    srcs = ["reshape.cc"],
    hdrs = ["reshape.h"],
    implementation_deps = [
        ":assemble",
        ":components",
        "//array/core:convert",
        "//array/core:create",
        "//ir/base:error",
    ],
    deps = [
        ":view",
        "//array/core:array",
        "//array/core:array_type",
        "@absl",
    ],
)

cc_library(
    name = "scan",
    srcs = ["scan.cc"],
    hdrs = ["scan.h"],
    implementation_deps = [
        ":components",
        ":reduce",
        ":view",
        "//ad/rules:memory",
        "//ad/rules:reduce",
        "//ad/tape:ops",
        "//array/core:convert",
        "//backends/runtime:transfer",
        "//ir/base:error",
        "//ir/base:routine",
        "//ir/base:scalar",
        "//ir/trace:builder",
        "//ir/trace:memory",
    ],
    deps = [
        "//ad/tape",
        "//array/core:array",
        "//ir/base:op",
        "//ir/registry:graph",
        "//ir/registry:var",
        "@absl",
    ],
)

cc_library(
    name = "search",
    srcs = ["search.cc"],
    hdrs = ["search.h"],
    implementation_deps = [
        "//ad/function:access",
        "//ad/tape:ops",
        "//ir/trace:builder",
        "//ir/trace:memory",
    ],
    deps = [
        "//ad/tape:slot",
        "//ir/registry:graph",
    ],
)

cc_library(
    name = "shift",
    srcs = ["shift.cc"],
    hdrs = ["shift.h"],
    implementation_deps = [
        "//ad/rules:memory",
        "//ad/tape:ops",
        "//ir/base:error",
        "//ir/trace:builder",
    ],
    deps = [
        ":filter",
        ":view",
        "//ad/tape",
        "//ir/registry:graph",
        "//ir/trace:formula_cache",
        "@absl",
    ],
)

cc_library(
    name = "sort",
    srcs = ["sort.cc"],
    hdrs = ["sort.h"],
    implementation_deps = [
        "//ad/rules:memory",
        "//ir/base:op",
        "//ir/base:routine",
        "//ir/trace:builder",
        "//ir/trace:memory",
    ],
    deps = [
        ":view",
        "@absl",
    ],
)

cc_test(
    name = "toolbox_test",
    size = "small",
    srcs = ["toolbox_test.cc"],
    deps = [
        ":einsum",
        ":filter",
        ":search",
        ":shift",
        "//array/core:testing",
        "//ir/trace:builder",
        "@gtest",
    ],
)

cc_library(
    name = "view",
    srcs = ["view.cc"],
    hdrs = ["view.h"],
    implementation_deps = [
        "//ad/rules:memory",
        "//ad/rules:reduce",
        "//ad/tape:ops",
        "//ad/tape:rule",
        "//array/core:layout",
        "//ir/base:error",
        "//ir/base:op",
        "//ir/trace:builder",
    ],
    deps = [
        "//ad/tape",
        "//array/core:array",
        "//ir/base:type",
        "//ir/registry:graph",
        "//ir/registry:var",
        "//ir/trace:formula_cache",
        "//ir/trace:stencil",
        "@absl",
    ],
)

cc_test(
    name = "tensor_test",
    srcs = ["tensor_test.cc"],
    deps = [
        ":access",
        ":assemble",
        ":broadcast",
        ":filter",
        ":index",
        ":matmul",
        ":norm",
        ":reduce",
        ":reshape",
        ":scan",
        ":sort",
        ":view",
        "//array/core:testing",
        "@gtest",
    ],
)

cc_library(
    name = "norm",
    srcs = ["norm.cc"],
    hdrs = ["norm.h"],
    deps = [
        ":reduce",
        "//ad/rules:length",
        "//ad/tape:ops",
        "//array/core:array",
        "//array/core:convert",
        "//array/core:elementwise",
        "@absl",
    ],
)

cc_library(
    name = "softmax",
    srcs = ["softmax.cc"],
    hdrs = ["softmax.h"],
    implementation_deps = [
        "//ad/tape:ops",
        "//array/core:convert",
        "//array/core:elementwise",
        "//ir/base:error",
        "//ir/base:op",
        "//ir/trace:fast_math",
    ],
    deps = [
        ":reduce",
        "//array/core:array",
        "@absl",
    ],
)
