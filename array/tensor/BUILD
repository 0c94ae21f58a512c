package(default_visibility = [
    "//array:__subpackages__",
    "//bench:__subpackages__",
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
        "//ad:access",
        "//ir:error",
        "//ir/trace:builder",
        "//ir/trace:range_check",
    ],
    deps = [
        "//array",
        "//array:array_type",
        "//ir:op",
        "//ir/registry:var",
        "@absl",
    ],
)

cc_library(
    name = "assemble",
    srcs = ["assemble.cc"],
    hdrs = ["assemble.h"],
    implementation_deps = [
        "//ad:ops",
        "//ad:rule",
        "//backends/runtime:transfer",
        "//ir:error",
        "//ir:op",
        "//ir/trace:builder",
        "//ir/trace:memory",
    ],
    deps = [
        ":view",
        "//ad:tape",
        "@absl",
    ],
)

cc_library(
    name = "broadcast",
    srcs = ["broadcast.cc"],
    hdrs = ["broadcast.h"],
    implementation_deps = ["//ir:error"],
    deps = [
        ":view",
        "//ad:tape",
        "//array",
        "@absl",
    ],
)

cc_library(
    name = "components",
    srcs = ["components.cc"],
    hdrs = ["components.h"],
    implementation_deps = [
        "//backends/runtime:transfer",
        "//ir:error",
        "//ir/trace:builder",
    ],
    deps = [
        "//ad:tape",
        "//array",
        "//array:array_type",
        "@absl",
    ],
)

cc_library(
    name = "filter",
    srcs = ["filter.cc"],
    hdrs = ["filter.h"],
    implementation_deps = [
        "//ad:memory",
        "//ad:ops",
        "//backends/runtime:transfer",
        "//ir:error",
        "//ir:op",
        "//ir/trace:builder",
        "//ir/trace:memory",
    ],
    deps = [
        ":view",
        "//ad:tape",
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
        "//ad:access",
        "//ad:memory",
        "//ad:ops",
        "//ir:error",
        "//ir:op",
        "//ir/registry:scope",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "//ir/trace:range_check",
    ],
    deps = [
        ":view",
        "//array",
        "//ir:type",
        "@absl",
    ],
)

cc_library(
    name = "matmul",
    srcs = ["matmul.cc"],
    hdrs = ["matmul.h"],
    implementation_deps = [
        ":broadcast",
        "//ad:ops",
        "//ad:reduce",
        "//ir:error",
        "//ir:routine",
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
        "//ad:ops",
        "//ad:reduce",
        "//array:convert",
        "//array:elementwise",
        "//ir:error",
        "//ir:routine",
        "//ir:scalar",
        "//ir/trace:builder",
    ],
    deps = [
        ":view",
        "//ad:tape",
        "//array",
        "//ir:op",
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
        "//array:convert",
        "//array:create",
        "//ir:error",
    ],
    deps = [
        ":view",
        "//array",
        "//array:array_type",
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
        "//ad:memory",
        "//ad:ops",
        "//ad:reduce",
        "//backends/runtime:transfer",
        "//ir:error",
        "//ir:routine",
        "//ir:scalar",
        "//ir/trace:builder",
        "//ir/trace:memory",
    ],
    deps = [
        "//ad:tape",
        "//array",
        "//ir:op",
        "//ir/registry:var",
        "@absl",
    ],
)

cc_library(
    name = "sort",
    srcs = ["sort.cc"],
    hdrs = ["sort.h"],
    implementation_deps = [
        "//ad:memory",
        "//ir:op",
        "//ir:routine",
        "//ir/trace:builder",
        "//ir/trace:memory",
    ],
    deps = [
        ":view",
        "@absl",
    ],
)

cc_library(
    name = "view",
    srcs = ["view.cc"],
    hdrs = ["view.h"],
    implementation_deps = [
        "//ad:memory",
        "//ad:ops",
        "//array:layout",
        "//ir:error",
        "//ir:op",
        "//ir/trace:builder",
    ],
    deps = [
        "//ad:tape",
        "//array",
        "//ir:type",
        "//ir/registry:var",
        "@absl",
    ],
)
