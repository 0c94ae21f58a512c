load("//tools:hot_code.bzl", "HOT_COPTS")

package(default_visibility = [
    "//:upper_layers",
    "//ad:__subpackages__",
])

cc_library(
    name = "ops",
    srcs = [
        "ops.cc",
        "partials.cc",
    ],
    hdrs = [
        "ops.h",
        "partials.h",
    ],
    copts = HOT_COPTS,
    implementation_deps = ["//ir/trace:fast_math"],
    deps = [
        ":magnitude",
        ":record",
        ":tape",
        "//ir/base:error",
        "//ir/base:op",
        "//ir/base:scalar",
        "//ir/base:type",
        "//ir/trace:builder",
        "//ir/trace:subgraph",
        "@absl",
    ],
)

cc_library(
    name = "record",
    srcs = ["record.cc"],
    hdrs = ["record.h"],
    copts = HOT_COPTS,
    deps = [
        ":recording",
        ":tape",
        "//ir/base:op",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "recording",
    srcs = ["recording.cc"],
    hdrs = ["recording.h"],
    copts = HOT_COPTS,
    deps = [
        ":tape",
        "//ir/base:trace_state",
        "@absl",
    ],
)

cc_library(
    name = "references",
    hdrs = ["references.h"],
    deps = [":tape"],
)

cc_library(
    name = "rule",
    srcs = ["rule.cc"],
    hdrs = ["rule.h"],
    deps = [
        ":record",
        ":recording",
        ":tape",
        "//ir/base:error",
        "//ir/base:ref",
        "//ir/base:routine",
        "//ir/function:use",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "@absl",
    ],
)

cc_library(
    name = "slice",
    srcs = ["slice.cc"],
    hdrs = ["slice.h"],
    copts = HOT_COPTS,
    implementation_deps = ["//ir/base:prefetch"],
    deps = [
        ":tape",
        "//ir/base:sort_by_id",
        "@absl",
    ],
)

cc_library(
    name = "slot",
    hdrs = ["slot.h"],
    deps = [
        ":tape",
        "//ir/base:ref",
    ],
)

cc_library(
    name = "tape",
    srcs = ["tape.cc"],
    hdrs = [
        "tape.h",
        "value.h",
    ],
    copts = HOT_COPTS,
    implementation_deps = [
        "//ir/base:origin",
        "//ir/base:pool",
    ],
    deps = [
        "//ir/base:op",
        "//ir/base:ref",
        "//ir/base:short_lock",
        "//ir/base:type",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "@absl",
    ],
)

cc_test(
    name = "tape_test",
    size = "small",
    srcs = ["tape_test.cc"],
    deps = [
        ":ops",
        ":record",
        ":recording",
        ":slice",
        "//ir/base:scalar",
        "//ir/trace:builder",
        "@gtest",
    ],
)

cc_library(
    name = "magnitude",
    srcs = ["magnitude.cc"],
    hdrs = ["magnitude.h"],
    deps = [
        ":tape",
        "//ir/base:op",
        "//ir/base:type",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "@absl",
    ],
)

cc_library(
    name = "plain_rule",
    hdrs = ["plain_rule.h"],
    deps = [":rule"],
)

cc_library(
    name = "vars_of",
    hdrs = ["vars_of.h"],
    deps = [
        ":tape",
        "//ir/registry:graph",
        "@absl",
    ],
)
