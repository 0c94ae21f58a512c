package(default_visibility = [
    "//bench:__subpackages__",
    "//python:__subpackages__",
])

cc_library(
    name = "format",
    srcs = ["format.cc"],
    hdrs = ["format.h"],
    implementation_deps = [
        "//backends/cuda:devices",
        "//ir:error",
    ],
    deps = [
        "//ir:type",
        "@absl",
        "@dlpack",
    ],
)

cc_library(
    name = "stream",
    srcs = ["stream.cc"],
    hdrs = ["stream.h"],
    implementation_deps = [
        "//backends/cuda:devices",
        "//ir:error",
    ],
    deps = ["//ir:type"],
)

cc_library(
    name = "foreign_tensor",
    srcs = ["foreign_tensor.cc"],
    hdrs = ["foreign_tensor.h"],
    implementation_deps = ["//ir:error"],
    deps = ["@dlpack"],
)

cc_library(
    name = "tensor",
    srcs = ["tensor.cc"],
    hdrs = ["tensor.h"],
    implementation_deps = [
        "//array:array_type",
        "//array:convert",
        "//backends/runtime:transfer",
        "//ir/trace:builder",
    ],
    deps = [
        "//ad:tape",
        "//array",
        "//ir:type",
        "@absl",
    ],
)

cc_library(
    name = "loan",
    srcs = ["loan.cc"],
    hdrs = ["loan.h"],
    implementation_deps = [
        "//ad:tape",
        "//backends/runtime:transfer",
    ],
    deps = [
        "//ad:tape",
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
        "//ir:error",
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
        "//ir:error",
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
        "//backends/runtime:eval",
        "//backends/runtime:transfer",
        "//ir:error",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:memory",
    ],
    deps = [
        ":format",
        ":tensor",
        "//array",
        "//ir:buffer",
        "//ir:ref",
        "//ir:type",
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
        "//ir:error",
        "//ir:flags",
        "//ir/trace:builder",
        "@gtest",
    ],
)

cc_library(
    name = "call",
    srcs = ["call.cc"],
    hdrs = ["call.h"],
    implementation_deps = [
        ":loan",
        "//ad:recording",
        "//ad:tape",
        "//ad:transform",
        "//ir:error",
        "//ir:flags",
    ],
    deps = [
        ":export",
        ":import",
        ":tensor",
        "//ad:gradient",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_test(
    name = "call_test",
    srcs = ["call_test.cc"],
    deps = [
        ":call",
        ":test_producer",
        "//ad:ops",
        "//ir:flags",
        "@gtest",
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
