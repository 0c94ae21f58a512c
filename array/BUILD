package(default_visibility = [
    "//array:__subpackages__",
    "//bench:__subpackages__",
    "//interop:__subpackages__",
    "//python:__subpackages__",
])

cc_library(
    name = "array_type",
    srcs = ["array_type.cc"],
    hdrs = ["array_type.h"],
    implementation_deps = ["//ir:error"],
    deps = [
        "//ir:type",
        "@absl",
    ],
)

cc_library(
    name = "array",
    srcs = ["array.cc"],
    hdrs = ["array.h"],
    implementation_deps = [
        "//backends/runtime:budget",
        "//ir:error",
    ],
    deps = [
        ":array_type",
        "//ad:slot",
        "//ad:value",
        "//ir:ref",
        "@absl",
    ],
)

cc_library(
    name = "create",
    srcs = ["create.cc"],
    hdrs = ["create.h"],
    implementation_deps = [
        "//ad:ops",
        "//backends:registry",
        "//ir:error",
        "//ir:scalar",
        "//ir/trace:builder",
    ],
    deps = [":array"],
)

cc_library(
    name = "convert",
    srcs = ["convert.cc"],
    hdrs = ["convert.h"],
    implementation_deps = [
        ":create",
        "//ad:memory",
        "//ad:ops",
        "//backends/runtime:transfer",
        "//ir:error",
        "//ir:scalar",
        "//ir/trace:builder",
    ],
    deps = [":array"],
)

cc_library(
    name = "elementwise",
    srcs = ["elementwise.cc"],
    hdrs = ["elementwise.h"],
    implementation_deps = [
        ":convert",
        "//ad:ops",
        "//array/tensor:broadcast",
        "//ir:error",
    ],
    deps = [
        ":array",
        "//ir:op",
    ],
)
