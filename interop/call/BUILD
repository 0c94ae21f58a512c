package(default_visibility = [
    "//bench:__subpackages__",
    "//interop:__subpackages__",
    "//python:__subpackages__",
])

cc_library(
    name = "call",
    srcs = ["call.cc"],
    hdrs = ["call.h"],
    implementation_deps = [
        "//ad/sweep:transform",
        "//ad/tape",
        "//ad/tape:recording",
        "//ir/base:error",
        "//ir/base:flags",
        "//ir/base:log",
        "//ir/transform:batch",
    ],
    deps = [
        "//ad/sweep:gradient",
        "//interop/dlpack:export",
        "//interop/dlpack:import",
        "//interop/dlpack:loan",
        "//interop/dlpack:tensor",
        "//ir/base:ref",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_test(
    name = "call_test",
    srcs = ["call_test.cc"],
    deps = [
        ":call",
        "//ad/tape:ops",
        "//interop/dlpack:test_producer",
        "//ir/base:flags",
        "@gtest",
    ],
)
