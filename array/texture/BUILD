package(default_visibility = [
    "//bench:__subpackages__",
    "//capi:__pkg__",
    "//python:__subpackages__",
])

cc_library(
    name = "texture",
    srcs = ["texture.cc"],
    hdrs = ["texture.h"],
    implementation_deps = [
        "//ad/function:access",
        "//ad/tape:ops",
        "//array/core:array",
        "//ir/base:error",
        "//ir/base:flags",
        "//ir/base:op",
        "//ir/trace:memory",
        "//ir/trace:range_check",
    ],
    deps = [
        "//ad/tape",
        "//ad/tape:slot",
        "//ir/base:ref",
        "//ir/base:type",
        "//ir/registry:var",
        "@absl",
    ],
)
