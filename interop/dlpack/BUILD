package(default_visibility = [
    "//bench:__subpackages__",
    "//interop:__subpackages__",
    "//python:__subpackages__",
])

cc_library(
    name = "format",
    srcs = ["format.cc"],
    hdrs = ["format.h"],
    implementation_deps = [
        "//backends/cuda:devices",
        "//ir/base:error",
    ],
    deps = [
        "//ir/base:type",
        "@absl",
        "@dlpack",
    ],
)

cc_library(
    name = "stream",
    srcs = ["stream.cc"],
    hdrs = ["stream.h"],
    implementation_deps = [
        "//backends/cuda:sharing",
        "//ir/base:error",
    ],
    deps = ["//ir/base:type"],
)

cc_library(
    name = "foreign_tensor",
    srcs = ["foreign_tensor.cc"],
    hdrs = ["foreign_tensor.h"],
    implementation_deps = ["//ir/base:error"],
    deps = ["@dlpack"],
)

cc_library(
    name = "tensor",
    srcs = ["tensor.cc"],
    hdrs = ["tensor.h"],
    implementation_deps = [
        "//array/core:array_type",
        "//array/core:convert",
        "//backends/runtime:transfer",
        "//ir/trace:builder",
    ],
    deps = [
        "//ad/tape",
        "//array/core:array",
        "//ir/base:type",
        "@absl",
    ],
)

cc_library(
    name = "loan",
    srcs = ["loan.cc"],
    hdrs = ["loan.h"],
    implementation_deps = ["//backends/runtime:transfer"],
    deps = [
        "//ad/tape",
        "//ir/base:buffer",
        "//ir/base:ref",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "import",
    srcs = ["import.cc"],
    hdrs = ["import.h"],
    implementation_deps = [
        ":format",
        ":loan",
        "//backends/cuda:devices",
        "//backends/runtime:eval",
        "//backends/runtime:transfer",
        "//ir/base:error",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "@absl",
    ],
    deps = [
        ":foreign_tensor",
        ":tensor",
        "//ir/registry:graph",
    ],
)

cc_test(
    name = "import_test",
    srcs = ["import_test.cc"],
    deps = [
        ":import",
        ":test_producer",
        "//ir/base:error",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "@gtest",
    ],
)

cc_library(
    name = "export",
    srcs = ["export.cc"],
    hdrs = ["export.h"],
    implementation_deps = [
        ":loan",
        "//backends/cuda:sharing",
        "//backends/runtime:eval",
        "//backends/runtime:transfer",
        "//ir/base:error",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:memory",
    ],
    deps = [
        ":format",
        ":tensor",
        "//array/core:array",
        "//ir/base:buffer",
        "//ir/base:ref",
        "//ir/base:type",
        "@dlpack",
    ],
)

cc_test(
    name = "export_test",
    srcs = ["export_test.cc"],
    deps = [
        ":export",
        ":import",
        ":stream",
        ":test_producer",
        "//backends/runtime:history",
        "//ir/base:error",
        "//ir/base:flags",
        "//ir/trace:builder",
        "@gtest",
    ],
)

cc_library(
    name = "copy_into",
    srcs = ["copy_into.cc"],
    hdrs = ["copy_into.h"],
    implementation_deps = [
        ":format",
        "//backends/cuda:sharing",
        "//backends/runtime:transfer",
        "//ir/base:error",
    ],
    deps = [
        ":tensor",
        "@dlpack",
    ],
)

cc_library(
    name = "test_producer",
    hdrs = ["test_producer.h"],
    deps = [
        ":foreign_tensor",
        "//backends/runtime:transfer",
        "//ir/registry:graph",
        "@dlpack",
    ],
)
