load("//backends/cpu/simd:defs.bzl", "VECTOR_COPTS")

package(default_visibility = [
    "//backends/cpu:__subpackages__",
    "//bench:__pkg__",
])

cc_library(
    name = "combine_atomically",
    hdrs = ["combine_atomically.h"],
    deps = [
        "//backends/cpu/simd:combine",
        "//ir/base:op",
        "//ir/base:primitives",
    ],
)

cc_library(
    name = "shared_target",
    hdrs = ["shared_target.h"],
    deps = [
        "//backends/cpu:kernel_call",
        "//backends/cpu/threads:thread_pool",
    ],
)

cc_library(
    name = "term_loops",
    srcs = ["term_loops.cc"],
    hdrs = ["term_loops.h"],
    copts = VECTOR_COPTS,
    implementation_deps = [
        ":combine_atomically",
        "//backends/cpu/simd:combine",
        "//ir/base:primitives",
    ],
    deps = [
        "//ir/base:op",
        "//ir/base:type",
    ],
)

cc_library(
    name = "term_combiner",
    hdrs = ["term_combiner.h"],
    deps = [
        ":term_loops",
        "//backends/cpu:blocked_sum",
        "//backends/cpu:kernel_call",
        "//ir/kernel",
    ],
)

cc_library(
    name = "bin_of",
    hdrs = ["bin_of.h"],
)

cc_library(
    name = "take_for",
    hdrs = ["take_for.h"],
    deps = [
        "//backends/cpu:kernel_call",
        "//ir/base:type",
    ],
)

cc_library(
    name = "term_log",
    hdrs = ["term_log.h"],
)

cc_library(
    name = "binned_replay",
    srcs = ["binned_replay.cc"],
    hdrs = ["binned_replay.h"],
    implementation_deps = [
        ":bin_of",
        ":term_combiner",
        "//backends/cpu/memory:allocator",
        "//ir/base:primitives",
    ],
    deps = [
        ":term_log",
        "//backends/cpu:blocked_sum",
        "//backends/cpu/threads:thread_pool",
        "//ir/base:type",
        "@absl",
    ],
)

cc_library(
    name = "atomic_target",
    srcs = ["atomic_target.cc"],
    hdrs = ["atomic_target.h"],
    implementation_deps = [
        ":term_loops",
        "//backends/cpu:blocked_sum",
    ],
    deps = [
        ":shared_target",
        "//ir/kernel",
    ],
)

cc_library(
    name = "binned_target",
    srcs = ["binned_target.cc"],
    hdrs = ["binned_target.h"],
    implementation_deps = [
        ":bin_of",
        ":take_for",
        ":term_combiner",
        "//backends/cpu/memory:allocator",
    ],
    deps = [
        ":shared_target",
        "//ir/kernel",
    ],
)

cc_library(
    name = "ordered_target",
    srcs = ["ordered_target.cc"],
    hdrs = ["ordered_target.h"],
    implementation_deps = [
        ":binned_replay",
        ":take_for",
        ":term_combiner",
        ":term_log",
        "//backends/cpu/memory:allocator",
    ],
    deps = [
        ":shared_target",
        "//ir/kernel",
    ],
)

cc_test(
    name = "shared_target_test",
    srcs = ["shared_target_test.cc"],
    deps = [
        ":atomic_target",
        ":binned_target",
        ":ordered_target",
        "//backends/cpu:blocked_sum",
        "//ir/base:error",
        "@gtest",
    ],
)
