package(default_visibility = [
    "//bench:__subpackages__",
    "//python:__subpackages__",
])

cc_library(
    name = "texture",
    srcs = ["texture.cc"],
    hdrs = ["texture.h"],
    implementation_deps = [
        "//ad:access",
        "//ad:ops",
        "//array",
        "//ir:error",
        "//ir:flags",
        "//ir:op",
        "//ir/trace:memory",
        "//ir/trace:range_check",
    ],
    deps = [
        "//ad:slot",
        "//ad:tape",
        "//ir:ref",
        "//ir:type",
        "//ir/registry:var",
        "@absl",
    ],
)
