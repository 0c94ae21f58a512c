package(default_visibility = [
    "//:upper_layers",
    "//ad:__subpackages__",
])

cc_library(
    name = "access",
    srcs = ["access.cc"],
    hdrs = ["access.h"],
    deps = [
        ":loop_region",
        ":region",
        "//ad/rules:memory",
        "//ad/tape",
        "//ad/tape:ops",
        "//ad/tape:slot",
        "//backends/runtime:budget",
        "//ir/base:error",
        "//ir/base:op",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "//ir/trace:range_check",
    ],
)

cc_library(
    name = "batch",
    srcs = ["batch.cc"],
    hdrs = ["batch.h"],
    implementation_deps = [
        "//ad/sweep",
        "//ad/tape:ops",
        "//ad/tape:record",
        "//ad/tape:recording",
        "//ad/tape:references",
        "//ad/tape:rule",
        "//ad/tape:slice",
        "//ir/base:error",
        "//ir/trace:builder",
        "//ir/transform:batch",
    ],
    deps = [
        ":region",
        ":varying_slice",
        "//ad/sweep:traversal",
        "//ad/tape",
        "//ir/trace:placeholder",
        "@absl",
    ],
)

cc_test(
    name = "batch_test",
    size = "small",
    srcs = ["batch_test.cc"],
    deps = [
        ":batch",
        "//ad/rules:custom_jvp",
        "//ad/rules:memory",
        "//ad/rules:reduce",
        "//ad/sweep:transform",
        "//ad/tape:ops",
        "//backends/runtime:for_tests",
        "//ir/base:error",
        "//ir/trace:builder",
        "@gtest",
    ],
)

cc_library(
    name = "control_flow",
    srcs = ["control_flow.cc"],
    hdrs = ["control_flow.h"],
    deps = [
        ":call",
        ":loop",
        ":loop_region",
        ":outline",
        ":region",
        "//ad/sweep:traversal",
        "//ad/tape",
        "//ad/tape:slot",
        "//ir/base:error",
        "//ir/base:ref",
        "//ir/registry:graph",
        "//ir/trace:copy_body",
        "//ir/trace:memory",
        "@absl",
    ],
)

cc_library(
    name = "body",
    srcs = ["body.cc"],
    hdrs = ["body.h"],
    deps = [
        "//ad/sweep",
        "//ad/tape",
        "//ad/tape:references",
        "//ad/tape:slice",
        "//ir/base:error",
        "//ir/base:ref",
        "//ir/registry:graph",
        "//ir/trace:body",
        "//ir/trace:builder",
        "//ir/trace:copy_body",
        "//ir/trace:memory",
        "@absl",
    ],
)

cc_library(
    name = "loop",
    srcs = ["loop.cc"],
    hdrs = ["loop.h"],
    deps = [
        ":apply_body",
        ":body",
        ":closable_rule",
        ":closed_body",
        "//ad/rules:memory",
        "//ad/tape",
        "//ad/tape:ops",
        "//ad/tape:recording",
        "//ad/tape:rule",
        "//ir/registry:graph",
        "//ir/trace:body",
        "//ir/trace:builder",
        "//ir/trace:copy_body",
        "//ir/trace:reindex",
        "@absl",
    ],
)

cc_library(
    name = "region",
    srcs = ["region.cc"],
    hdrs = ["region.h"],
    deps = [
        "//ad/tape",
        "//ad/tape:ops",
        "//ad/tape:slot",
        "//ir/base:error",
        "//ir/base:ref",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "@absl",
    ],
)

cc_library(
    name = "tape_code",
    srcs = ["tape_code.cc"],
    hdrs = ["tape_code.h"],
    implementation_deps = ["//ir/base:origin"],
    deps = [
        "//ad/tape",
        "//ad/tape:rule",
        "//ir/function:program",
        "//ir/function:use",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "@absl",
    ],
)

cc_library(
    name = "outline",
    srcs = ["outline.cc"],
    hdrs = ["outline.h"],
    deps = [
        ":closable_rule",
        ":tape_code",
        "//ad/tape",
        "//ad/tape:recording",
        "//ad/tape:slice",
        "//ir/registry:graph",
        "//ir/transform:outline",
        "@absl",
    ],
)

cc_library(
    name = "taped_function",
    srcs = ["taped_function.cc"],
    hdrs = ["taped_function.h"],
    implementation_deps = ["//ir/base:origin"],
    deps = [
        ":body",
        ":outline",
        ":tape_code",
        "//ad/tape",
        "//ad/tape:recording",
        "//ir/base:error",
        "//ir/base:flags",
        "//ir/base:short_lock",
        "//ir/function",
        "//ir/function:interner",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/transform:inline",
        "@absl",
    ],
)

cc_library(
    name = "call",
    srcs = ["call.cc"],
    hdrs = ["call.h"],
    deps = [
        ":outline",
        ":taped_function",
        "//ad/tape",
        "//ad/tape:ops",
        "//ad/tape:recording",
        "//ad/tape:rule",
        "//ir/trace:builder",
        "//ir/transform:inline",
        "//ir/transform:lift",
        "@absl",
    ],
)

cc_library(
    name = "result_links",
    srcs = ["result_links.cc"],
    hdrs = ["result_links.h"],
    deps = [
        ":call",
        ":taped_function",
        "//ad/tape",
        "//ad/tape:recording",
        "//ad/tape:rule",
        "//ir/trace:builder",
        "@absl",
    ],
)

cc_test(
    name = "call_test",
    size = "small",
    srcs = ["call_test.cc"],
    deps = [
        ":call",
        "//ad/rules:memory",
        "//ad/sweep:transform",
        "//ad/tape:ops",
        "//backends/runtime:for_tests",
        "//ir/base:scalar",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "@gtest",
    ],
)

cc_library(
    name = "loop_region",
    srcs = [
        "loop_region.cc",
        "race_check.cc",
    ],
    hdrs = [
        "loop_region.h",
        "race_check.h",
    ],
    deps = [
        ":body",
        ":region",
        "//ad/tape",
        "//ad/tape:ops",
        "//ad/tape:recording",
        "//ad/tape:slot",
        "//ir/base:flags",
        "//ir/base:ref",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:copy_body",
        "//ir/trace:memory",
        "@absl",
    ],
)

cc_library(
    name = "closable_rule",
    srcs = ["closable_rule.cc"],
    hdrs = ["closable_rule.h"],
    deps = [
        "//ad/tape:rule",
        "//ad/tape:slice",
        "//ir/registry:graph",
    ],
)

cc_library(
    name = "closed_body",
    srcs = ["closed_body.cc"],
    hdrs = ["closed_body.h"],
    deps = [
        ":body",
        ":call",
        ":closable_rule",
        ":outline",
        ":taped_function",
        "//ad/tape:recording",
        "//ir/function:interner",
        "//ir/registry:graph",
        "//ir/registry:node",
        "//ir/trace:builder",
        "//ir/transform:inline",
        "@absl",
    ],
)

cc_library(
    name = "apply_body",
    srcs = ["apply_body.cc"],
    hdrs = ["apply_body.h"],
    deps = [
        ":body",
        ":closable_rule",
        ":closed_body",
        "//ad/tape",
        "//ir/trace:copy_body",
        "@absl",
    ],
)

cc_test(
    name = "region_test",
    size = "small",
    srcs = ["region_test.cc"],
    deps = [
        ":access",
        ":region",
        "//ad/tape:ops",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "@gtest",
    ],
)

cc_library(
    name = "product",
    srcs = ["product.cc"],
    hdrs = ["product.h"],
    implementation_deps = [
        ":loop_region",
        ":region",
        "//ad/rules:product",
        "//ad/tape:ops",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "//ir/trace:product",
    ],
    deps = [
        "//ad/tape",
        "//ad/tape:slot",
        "//ir/base:matrix_shape",
        "@absl",
    ],
)

cc_library(
    name = "scan_body",
    srcs = ["scan_body.cc"],
    hdrs = ["scan_body.h"],
    deps = [
        ":varying_slice",
        "//ad/tape",
        "//ad/tape:recording",
        "//ad/tape:references",
        "//ad/tape:slice",
        "//ir/registry:graph",
        "//ir/schedule:iterate",
        "//ir/trace:placeholder",
        "@absl",
    ],
)

cc_library(
    name = "scan",
    srcs = [
        "scan.cc",
        "scan_rule.cc",
    ],
    hdrs = [
        "scan.h",
        "scan_rule.h",
    ],
    deps = [
        ":scan_body",
        "//ad/rules:memory",
        "//ad/sweep",
        "//ad/tape",
        "//ad/tape:ops",
        "//ad/tape:recording",
        "//ad/tape:rule",
        "//ad/tape:vars_of",
        "//ir/base:error",
        "//ir/registry:graph",
        "//ir/schedule:iterate",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "//ir/trace:placeholder",
        "@absl",
    ],
)

cc_library(
    name = "varying_slice",
    srcs = ["varying_slice.cc"],
    hdrs = ["varying_slice.h"],
    deps = [
        "//ad/tape",
        "//ad/tape:slice",
        "@absl",
    ],
)
