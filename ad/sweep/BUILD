load("//tools:hot_code.bzl", "HOT_COPTS")

package(default_visibility = [
    "//:upper_layers",
    "//ad:__subpackages__",
])

cc_library(
    name = "gradient",
    srcs = ["gradient.cc"],
    hdrs = ["gradient.h"],
    copts = HOT_COPTS,
    implementation_deps = ["//ir/base:per_thread"],
    deps = [
        ":gradient_flags",
        ":open_step",
        ":sweep",
        ":traversal",
        "//ad/rules:reduce",
        "//ad/tape",
        "//ad/tape:ops",
        "//ad/tape:record",
        "//ad/tape:recording",
        "//ad/tape:slice",
        "//ir/base:error",
        "//ir/trace:builder",
        "@absl",
    ],
)

cc_library(
    name = "gradient_flags",
    hdrs = ["gradient_flags.h"],
)

cc_library(
    name = "sweep",
    srcs = ["sweep.cc"],
    hdrs = ["sweep.h"],
    copts = HOT_COPTS,
    implementation_deps = ["//ir/base:origin"],
    deps = [
        ":adjoint",
        ":repeated_pieces",
        ":tape_cuts",
        ":term_sum",
        ":twins",
        "//ad/rules:memory",
        "//ad/rules:reduce",
        "//ad/tape",
        "//ad/tape:ops",
        "//ad/tape:recording",
        "//ad/tape:rule",
        "//ad/tape:slice",
        "//backends/runtime:budget",
        "//ir/base:error",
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
        ":sweep",
        ":traversal",
        "//ad/tape",
        "//ad/tape:ops",
        "//ad/tape:record",
        "//ad/tape:slice",
        "//ir/base:error",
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
    copts = HOT_COPTS,
    implementation_deps = ["//ir/base:prefetch"],
    deps = [
        ":gradient_flags",
        ":sweep",
        "//ad/function:loop_region",
        "//ad/rules:memory",
        "//ad/tape",
        "//ad/tape:ops",
        "//ad/tape:recording",
        "//ad/tape:slice",
        "//backends/runtime:budget",
        "//ir/base:error",
        "//ir/base:log",
        "//ir/base:trace_state",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "@absl",
    ],
)

cc_test(
    name = "derivatives_test",
    size = "small",
    srcs = ["derivatives_test.cc"],
    deps = [
        ":gradient",
        ":transform",
        "//ad/function:control_flow",
        "//ad/rules:memory",
        "//ad/rules:reduce",
        "//ad/tape",
        "//ad/tape:ops",
        "//backends/runtime:for_tests",
        "//ir/base:scalar",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "@gtest",
    ],
)

cc_library(
    name = "term_sum",
    srcs = ["term_sum.cc"],
    hdrs = ["term_sum.h"],
    copts = HOT_COPTS,
    deps = [
        "//ad/rules:memory",
        "//ad/tape",
        "//ad/tape:ops",
        "//ir/base:type",
    ],
)

cc_library(
    name = "tape_cuts",
    srcs = ["tape_cuts.cc"],
    hdrs = ["tape_cuts.h"],
    implementation_deps = ["//ir/base:prefetch"],
    deps = [
        "//ad/tape:rule",
        "//ad/tape:slice",
        "//ir/schedule:cuts",
    ],
)

cc_library(
    name = "open_step",
    srcs = ["open_step.cc"],
    hdrs = ["open_step.h"],
    deps = [
        "//ad/tape",
        "//ir/base:error",
        "//ir/trace:placeholder",
    ],
)

cc_library(
    name = "adjoint",
    hdrs = ["adjoint.h"],
    deps = [
        ":term_sum",
        "//ad/tape:rule",
    ],
)

cc_library(
    name = "repeated_pieces",
    srcs = ["repeated_pieces.cc"],
    hdrs = ["repeated_pieces.h"],
    implementation_deps = ["//ir/base:prefetch"],
    deps = [
        ":adjoint",
        ":rule_numbers",
        "//ad/tape:slice",
        "//ir/base:origin",
        "//ir/base:trace_state",
        "//ir/function:procedure",
        "//ir/registry:graph",
        "//ir/schedule:iterate",
        "//ir/trace:signature",
        "@absl",
    ],
)

cc_library(
    name = "twins",
    srcs = ["twins.cc"],
    hdrs = ["twins.h"],
    deps = [
        ":rule_numbers",
        "//ad/tape:rule",
        "//ad/tape:slice",
        "//ir/base:routine",
        "@absl",
    ],
)

cc_library(
    name = "rule_numbers",
    hdrs = ["rule_numbers.h"],
    deps = [
        "//ad/tape:rule",
        "//ir/base:routine",
        "@absl",
    ],
)
