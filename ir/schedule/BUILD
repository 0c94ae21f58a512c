load("//tools:hot_code.bzl", "HOT_COPTS")

package(default_visibility = [
    "//backends/runtime:__pkg__",
    "//bench:__pkg__",
    "//freeze:__pkg__",
    "//tests:__subpackages__",
])

cc_library(
    name = "capture",
    srcs = [
        "capture.cc",
        "capture_procedure.cc",
    ],
    hdrs = ["capture.h"],
    copts = HOT_COPTS,
    implementation_deps = ["//ir/base:origin"],
    deps = [
        "//ir/base:buffer",
        "//ir/base:ref",
        "//ir/function",
        "//ir/function:procedure",
        "//ir/function:program",
        "//ir/registry:graph",
        "//ir/registry:hints",
        "@absl",
    ],
)

cc_library(
    name = "dataflow",
    srcs = ["dataflow.cc"],
    hdrs = ["dataflow.h"],
    deps = [
        ":worklist",
        "//ir/base:error",
        "//ir/function",
        "//ir/function:program",
        "//ir/registry:node",
        "@absl",
    ],
)

cc_library(
    name = "generalize",
    srcs = ["generalize.cc"],
    hdrs = ["generalize.h"],
    deps = [
        ":dataflow",
        ":partition",
        "//ir/base:type",
        "@absl",
    ],
)

cc_library(
    name = "kernel_builder",
    srcs = ["kernel_builder.cc"],
    hdrs = ["kernel_builder.h"],
    implementation_deps = [":switch_results"],
    deps = [
        ":prune",
        "//ir/base:error",
        "//ir/base:op",
        "//ir/base:scalar",
        "//ir/base:type",
        "//ir/kernel",
        "//ir/math:emitter",
        "//ir/math:expand",
        "@absl",
    ],
)

cc_library(
    name = "lowering",
    srcs = [
        "lowering.cc",
        "lowering_calls.cc",
        "lowering_checkpoints.cc",
        "lowering_external.cc",
        "lowering_locals.cc",
        "lowering_loops.cc",
        "lowering_products.cc",
    ],
    hdrs = ["lowering.h"],
    implementation_deps = ["//ir/base:matrix_shape"],
    deps = [
        ":dataflow",
        ":kernel_builder",
        ":marker",
        ":order",
        ":variation",
        "//ir/base:error",
        "//ir/base:scalar",
        "//ir/function",
        "//ir/function:program",
        "//ir/kernel",
        "@absl",
    ],
)

cc_library(
    name = "order",
    srcs = ["order.cc"],
    hdrs = ["order.h"],
    deps = [
        ":dataflow",
        "//ir/base:error",
        "//ir/function:program",
        "@absl",
    ],
)

cc_library(
    name = "partition",
    srcs = ["partition.cc"],
    hdrs = ["partition.h"],
    deps = [
        ":dataflow",
        ":worklist",
        "//ir/base:op",
        "//ir/function:program",
        "//ir/registry:hints",
        "@absl",
    ],
)

cc_library(
    name = "plan",
    hdrs = ["plan.h"],
    deps = [
        ":section",
        "//ir/function:program",
        "//ir/kernel",
    ],
)

cc_library(
    name = "prune",
    srcs = ["prune.cc"],
    hdrs = ["prune.h"],
    deps = [
        ":worklist",
        "//ir/kernel",
    ],
)

cc_library(
    name = "schedule",
    srcs = ["schedule.cc"],
    hdrs = ["schedule.h"],
    deps = [
        ":dataflow",
        ":generalize",
        ":listing",
        ":partition",
        ":plan",
        ":storage",
        ":task_lowering",
        ":verify_plan",
        "//ir/function",
        "//ir/function:program",
        "@absl",
    ],
)

cc_library(
    name = "variation",
    srcs = ["variation.cc"],
    hdrs = ["variation.h"],
    deps = [
        ":dataflow",
        "//ir/function:program",
    ],
)

cc_library(
    name = "storage",
    srcs = ["storage.cc"],
    hdrs = ["storage.h"],
    deps = [
        ":dataflow",
        ":partition",
        ":plan",
    ],
)

cc_library(
    name = "worklist",
    hdrs = ["worklist.h"],
)

cc_test(
    name = "worklist_test",
    size = "small",
    srcs = ["worklist_test.cc"],
    deps = [
        ":worklist",
        "@gtest",
    ],
)

cc_test(
    name = "schedule_test",
    size = "small",
    srcs = ["schedule_test.cc"],
    deps = [
        ":capture",
        ":schedule",
        ":verify_plan",
        "//ir/base:error",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:call",
        "//ir/trace:copy_body",
        "//ir/trace:memory",
        "//ir/transform:outline",
        "@gtest",
    ],
)

cc_library(
    name = "task_lowering",
    srcs = ["task_lowering.cc"],
    hdrs = ["task_lowering.h"],
    deps = [
        ":lowering",
        ":partition",
        ":plan",
        "@absl",
    ],
)

cc_library(
    name = "listing",
    srcs = ["listing.cc"],
    hdrs = ["listing.h"],
    deps = [
        ":dataflow",
        ":partition",
        ":plan",
        "@absl",
    ],
)

cc_library(
    name = "verify_plan",
    srcs = ["verify_plan.cc"],
    hdrs = ["verify_plan.h"],
    deps = [
        ":listing",
        ":plan",
        "//ir/base:error",
        "//ir/function:program",
    ],
)

cc_library(
    name = "section",
    hdrs = ["section.h"],
    visibility = [
        "//backends/runtime:__pkg__",
        "//python:__subpackages__",
    ],
)

cc_library(
    name = "marker",
    srcs = ["marker.cc"],
    hdrs = ["marker.h"],
    deps = [
        ":kernel_builder",
        ":section",
        "//ir/function:program",
        "//ir/kernel",
        "@absl",
    ],
)

cc_test(
    name = "marker_test",
    size = "small",
    srcs = ["marker_test.cc"],
    deps = [
        ":marker",
        "@gtest",
    ],
)

cc_library(
    name = "switch_results",
    srcs = ["switch_results.cc"],
    hdrs = ["switch_results.h"],
    implementation_deps = ["@absl"],
    deps = ["//ir/kernel"],
)

cc_test(
    name = "switch_results_test",
    srcs = ["switch_results_test.cc"],
    deps = [
        ":kernel_builder",
        "@gtest",
    ],
)

cc_library(
    name = "iterate",
    srcs = ["iterate.cc"],
    hdrs = ["iterate.h"],
    visibility = [
        "//:upper_layers",
        "//ad:__subpackages__",
        "//ir/transform:__pkg__",
    ],
    deps = [
        ":capture",
        "//ir/base:error",
        "//ir/function:procedure",
        "//ir/registry:graph",
        "//ir/registry:hints",
        "//ir/trace:placeholder",
        "//ir/trace:subgraph",
        "@absl",
    ],
)

cc_library(
    name = "cuts",
    srcs = ["cuts.cc"],
    hdrs = ["cuts.h"],
    visibility = [
        "//ad/sweep:__pkg__",
        "//backends/runtime:__pkg__",
    ],
)
