package(default_visibility = [
    "//bench:__subpackages__",
    "//python:__subpackages__",
])

cc_library(
    name = "matrix_view",
    srcs = ["matrix_view.cc"],
    hdrs = ["matrix_view.h"],
    implementation_deps = [
        "//ad/function:product",
        "//array/core:layout",
        "//array/tensor:view",
        "//ir/base:error",
        "//ir/base:matrix_shape",
    ],
    deps = [
        "//array/core:array",
        "@absl",
    ],
)

cc_library(
    name = "hash_encoding",
    srcs = ["hash_encoding.cc"],
    hdrs = ["hash_encoding.h"],
    implementation_deps = [
        "//ad/function:access",
        "//ad/tape:ops",
        "//ir/base:error",
    ],
    deps = [
        "//ad/tape",
        "//ad/tape:slot",
        "//ir/registry:var",
        "@absl",
    ],
)

cc_test(
    name = "hash_encoding_test",
    size = "small",
    srcs = ["hash_encoding_test.cc"],
    deps = [
        ":hash_encoding",
        "//backends/runtime:transfer",
        "//ir/base:error",
        "//ir/trace:builder",
        "@gtest",
    ],
)
