package(default_visibility = [
    "//bench:__subpackages__",
    "//capi:__pkg__",
    "//python:__subpackages__",
])

cc_library(
    name = "variates",
    srcs = ["variates.cc"],
    hdrs = ["variates.h"],
    implementation_deps = [
        "//ad/tape:ops",
        "//ir/base:op",
        "//ir/base:scalar",
        "//ir/trace:builder",
        "//ir/trace:fast_math",
    ],
    visibility = ["//visibility:private"],
    deps = [
        "//ad/tape",
        "//ir/base:type",
    ],
)

cc_library(
    name = "pcg32",
    srcs = ["pcg32.cc"],
    hdrs = ["pcg32.h"],
    implementation_deps = [
        ":variates",
        "//ad/tape:ops",
        "//ir/base:op",
        "//ir/trace:builder",
    ],
    deps = [
        "//ad/tape",
        "//ir/base:type",
    ],
)

cc_library(
    name = "philox",
    srcs = ["philox.cc"],
    hdrs = ["philox.h"],
    implementation_deps = [
        ":variates",
        "//ad/tape:ops",
    ],
    deps = [
        "//ad/tape",
        "//ir/base:type",
    ],
)

cc_test(
    name = "pcg32_test",
    srcs = ["pcg32_test.cc"],
    deps = [
        ":pcg32",
        "//ir/trace:builder",
        "@gtest",
    ],
)

cc_test(
    name = "philox_test",
    srcs = ["philox_test.cc"],
    deps = [
        ":philox",
        "//ir/trace:builder",
        "@gtest",
    ],
)

cc_library(
    name = "gamma",
    srcs = ["gamma.cc"],
    hdrs = ["gamma.h"],
    implementation_deps = [
        ":philox",
        ":variates",
        "//ad/tape:ops",
        "//ad/tape:rule",
        "//array/control:loops",
        "//array/core:array",
        "//array/core:array_type",
        "//ir/base:op",
        "//ir/base:ref",
        "//ir/base:type",
        "//ir/trace:fast_math",
    ],
    deps = [
        "//ad/tape",
    ],
)

cc_library(
    name = "categorical",
    srcs = ["categorical.cc"],
    hdrs = ["categorical.h"],
    implementation_deps = [
        "//ad/rules:memory",
        "//ad/rules:reduce",
        "//ad/tape:ops",
        "//array/tensor:broadcast",
        "//array/tensor:components",
        "//ir/base:error",
        "//ir/base:op",
        "//ir/base:routine",
        "//ir/base:type",
    ],
    deps = [
        "//ad/tape",
        "//array/core:array",
        "//array/tensor:view",
        "@absl",
    ],
)
