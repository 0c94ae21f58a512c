package(default_visibility = [
    "//array:__subpackages__",
    "//bench:__subpackages__",
    "//capi:__pkg__",
    "//freeze:__pkg__",
    "//interop:__subpackages__",
    "//python:__subpackages__",
    "//tests:__subpackages__",
])

exports_files(
    ["serialize.cc"],
    visibility = ["//tests/fuzz:__pkg__"],
)

cc_library(
    name = "array_type",
    srcs = ["array_type.cc"],
    hdrs = ["array_type.h"],
    implementation_deps = ["//ir/base:error"],
    deps = [
        "//ir/base:type",
        "@absl",
    ],
)

cc_library(
    name = "array",
    srcs = ["array.cc"],
    hdrs = ["array.h"],
    implementation_deps = [
        "//ad/function:region",
        "//backends:registry",
        "//backends/runtime:budget",
        "//ir/base:error",
    ],
    deps = [
        ":array_type",
        "//ad/tape",
        "//ad/tape:slot",
        "//ir/base:ref",
        "@absl",
    ],
)

cc_library(
    name = "create",
    srcs = ["create.cc"],
    hdrs = ["create.h"],
    implementation_deps = [
        "//ad/tape:ops",
        "//ir/base:error",
        "//ir/base:scalar",
        "//ir/trace:builder",
    ],
    deps = [
        ":array",
        ":array_type",
        "//ir/base:type",
        "@absl",
    ],
)

cc_library(
    name = "convert",
    srcs = ["convert.cc"],
    hdrs = ["convert.h"],
    implementation_deps = [
        ":create",
        ":layout",
        "//ad/tape:ops",
        "//ad/tape:recording",
        "//backends/runtime:transfer",
        "//ir/base:error",
        "//ir/base:scalar",
        "//ir/trace:builder",
    ],
    deps = [
        ":array",
        ":array_type",
        "//ad/tape",
        "@absl",
    ],
)

cc_library(
    name = "elementwise",
    srcs = ["elementwise.cc"],
    hdrs = ["elementwise.h"],
    implementation_deps = [
        ":convert",
        ":layout",
        "//ad/tape:ops",
        "//array/tensor:broadcast",
        "//ir/base:error",
    ],
    deps = [
        ":array",
        ":array_type",
        "//ad/tape",
        "//ir/base:op",
        "@absl",
    ],
)

cc_library(
    name = "gradient",
    srcs = ["gradient.cc"],
    hdrs = ["gradient.h"],
    implementation_deps = [
        ":elementwise",
        "//ad/sweep:traversal",
        "//ad/tape:ops",
        "//ir/base:error",
    ],
    deps = [
        ":array",
        "//ad/sweep:gradient",
        "//ad/tape",
        "@absl",
    ],
)

cc_library(
    name = "layout",
    srcs = ["layout.cc"],
    hdrs = ["layout.h"],
    implementation_deps = [
        "//ad/function:access",
        "//ad/function:region",
        "//ad/rules:memory",
        "//ad/tape:ops",
        "//backends/runtime:eval",
        "//backends/runtime:transfer",
        "//ir/base:error",
        "//ir/trace:builder",
    ],
    deps = [
        ":array",
        ":array_type",
        "//ad/tape",
        "//ir/base:type",
        "@absl",
    ],
)

cc_library(
    name = "text",
    srcs = ["text.cc"],
    hdrs = ["text.h"],
    implementation_deps = [
        ":layout",
        "//ir/base:scalar",
        "@absl",
    ],
    deps = [":array"],
)

cc_library(
    name = "serialize",
    srcs = ["serialize.cc"],
    hdrs = ["serialize.h"],
    implementation_deps = [
        ":layout",
        "//backends/runtime:transfer",
        "//ir/base:error",
        "//ir/trace:builder",
    ],
    deps = [
        ":array",
        ":array_type",
        "@absl",
    ],
)

cc_test(
    name = "array_type_test",
    srcs = ["array_type_test.cc"],
    deps = [
        ":array_type",
        "//ir/base:error",
        "@gtest",
    ],
)

cc_test(
    name = "serialize_test",
    srcs = ["serialize_test.cc"],
    deps = [
        ":convert",
        ":create",
        ":serialize",
        ":text",
        "//ir/base:error",
        "@gtest",
    ],
)

cc_library(
    name = "testing",
    testonly = True,
    hdrs = ["testing.h"],
    deps = [
        ":array",
        ":array_type",
        ":create",
        ":layout",
        "//ir/base:error",
        "//ir/base:scalar",
        "@absl",
    ],
)

cc_test(
    name = "core_test",
    srcs = [
        "convert_test.cc",
        "elementwise_test.cc",
        "layout_test.cc",
    ],
    deps = [
        ":convert",
        ":elementwise",
        ":layout",
        ":testing",
        "@gtest",
    ],
)
