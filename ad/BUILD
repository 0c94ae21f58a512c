package(default_visibility = ["//:upper_layers"])

cc_library(
    name = "access",
    srcs = ["access.cc"],
    hdrs = ["access.h"],
    deps = [
        ":budget",
        ":memory",
        ":ops",
        ":region",
        ":slot",
        ":tape",
        "//ir:error",
        "//ir:op",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "//ir/trace:range_check",
    ],
)

cc_library(
    name = "access_log",
    hdrs = ["access_log.h"],
    deps = [
        "//ir/registry:graph",
        "//ir/trace:builder",
    ],
)

cc_library(
    name = "control_flow",
    srcs = ["control_flow.cc"],
    hdrs = ["control_flow.h"],
    deps = [
        ":loop",
        ":ops",
        ":region",
        ":slot",
        ":tape",
        ":traversal",
        "//ir:error",
        "//ir:ref",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "@absl",
    ],
)

cc_library(
    name = "custom",
    srcs = ["custom.cc"],
    hdrs = ["custom.h"],
    deps = [
        ":gradient_flags",
        ":memory",
        ":rule",
        ":tape",
        ":traversal",
        "//ir:error",
        "//ir:ref",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "@absl",
    ],
)

cc_library(
    name = "function",
    srcs = ["function.cc"],
    hdrs = ["function.h"],
    deps = [
        ":rule",
        ":slice",
        ":sweep",
        ":tape",
        "//ir:error",
        "//ir:ref",
        "//ir/registry:graph",
        "//ir/trace:body",
        "//ir/trace:builder",
        "//ir/trace:function",
        "//ir/trace:memory",
        "@absl",
    ],
)

cc_library(
    name = "gradient",
    srcs = ["gradient.cc"],
    hdrs = ["gradient.h"],
    deps = [
        ":gradient_flags",
        ":ops",
        ":record",
        ":recording",
        ":reduce",
        ":slice",
        ":sweep",
        ":tape",
        ":traversal",
        "//ir:error",
        "//ir/trace:builder",
        "@absl",
    ],
)

cc_library(
    name = "gradient_flags",
    hdrs = ["gradient_flags.h"],
)

cc_library(
    name = "loop",
    srcs = ["loop.cc"],
    hdrs = ["loop.h"],
    deps = [
        ":function",
        ":memory",
        ":ops",
        ":recording",
        ":rule",
        ":tape",
        "//ir/registry:graph",
        "//ir/trace:body",
        "//ir/trace:builder",
        "//ir/trace:function",
        "//ir/trace:reindex",
        "@absl",
    ],
)

cc_library(
    name = "memory",
    srcs = [
        "memory.cc",
        "memory_locals.cc",
    ],
    hdrs = ["memory.h"],
    deps = [
        ":access_log",
        ":ops",
        ":record",
        ":rule",
        ":tape",
        "//ir:error",
        "//ir:op",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "//ir/trace:reindex",
    ],
)

cc_library(
    name = "ops",
    srcs = ["ops.cc"],
    hdrs = ["ops.h"],
    deps = [
        ":record",
        ":tape",
        "//ir:op",
        "//ir:type",
        "//ir/trace:builder",
    ],
)

cc_library(
    name = "partials",
    srcs = ["partials.cc"],
    hdrs = ["partials.h"],
    deps = [
        ":ops",
        ":tape",
        "//ir:error",
        "//ir:op",
    ],
)

cc_library(
    name = "record",
    srcs = ["record.cc"],
    hdrs = ["record.h"],
    deps = [
        ":recording",
        ":tape",
        "//ir:op",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "recording",
    srcs = ["recording.cc"],
    hdrs = ["recording.h"],
    deps = [
        ":tape",
        "@absl",
    ],
)

cc_library(
    name = "reduce",
    srcs = ["reduce.cc"],
    hdrs = ["reduce.h"],
    deps = [
        ":memory",
        ":ops",
        ":rule",
        ":tape",
        "//ir:error",
        "//ir:op",
        "//ir:routine",
        "//ir:scalar",
        "//ir/trace:builder",
        "//ir/trace:fused_reduce",
        "//ir/trace:memory",
        "@absl",
    ],
)

cc_library(
    name = "region",
    srcs = ["region.cc"],
    hdrs = ["region.h"],
    deps = [
        ":function",
        ":recording",
        ":slot",
        ":tape",
        "//ir:error",
        "//ir:ref",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:function",
        "//ir/trace:memory",
        "@absl",
    ],
)

cc_library(
    name = "rule",
    srcs = ["rule.cc"],
    hdrs = ["rule.h"],
    deps = [
        ":record",
        ":recording",
        ":tape",
        "//ir:error",
        "//ir:ref",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "@absl",
    ],
)

cc_library(
    name = "slice",
    srcs = ["slice.cc"],
    hdrs = ["slice.h"],
    deps = [
        ":tape",
        "@absl",
    ],
)

cc_library(
    name = "slot",
    hdrs = ["slot.h"],
    deps = [
        ":tape",
        "//ir:ref",
    ],
)

cc_library(
    name = "sweep",
    srcs = ["sweep.cc"],
    hdrs = ["sweep.h"],
    deps = [
        ":memory",
        ":ops",
        ":partials",
        ":recording",
        ":reduce",
        ":rule",
        ":slice",
        ":tape",
        "//ir:error",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "@absl",
    ],
)

cc_library(
    name = "tape",
    srcs = ["tape.cc"],
    hdrs = [
        "tape.h",
        "value.h",
    ],
    deps = [
        "//ir:op",
        "//ir:ref",
        "//ir:short_lock",
        "//ir:type",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "@absl",
    ],
)

cc_library(
    name = "transform",
    srcs = ["transform.cc"],
    hdrs = ["transform.h"],
    deps = [
        ":ops",
        ":record",
        ":slice",
        ":sweep",
        ":tape",
        ":traversal",
        "//ir:error",
        "//ir/trace:builder",
        "@absl",
    ],
)

cc_library(
    name = "traversal",
    srcs = [
        "isolation.cc",
        "traversal.cc",
    ],
    hdrs = [
        "isolation.h",
        "traversal.h",
    ],
    deps = [
        ":budget",
        ":gradient_flags",
        ":memory",
        ":ops",
        ":recording",
        ":region",
        ":slice",
        ":sweep",
        ":tape",
        "//ir:error",
        "//ir:log",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:memory",
    ],
)

cc_library(
    name = "budget",
    hdrs = ["budget.h"],
    deps = ["//ir/registry:var"],
)
