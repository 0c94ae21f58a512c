package(default_visibility = ["//visibility:public"])

exports_files([
    "packed_access.cc",
    "slot_table.cc",
    "slot_table.h",
])

cc_library(
    name = "kernel",
    srcs = [
        "kernel.cc",
        "kernel_verify.cc",
    ],
    hdrs = ["kernel.h"],
    implementation_deps = [
        "//ir/base:error",
        "//ir/base:matrix_shape",
        "//ir/base:scalar",
        "@absl",
    ],
    deps = [
        "//ir/base:op",
        "//ir/base:type",
    ],
)

cc_library(
    name = "slot_table",
    srcs = ["slot_table.cc"],
    hdrs = ["slot_table.h"],
    deps = [":kernel"],
)

cc_test(
    name = "kernel_test",
    srcs = ["kernel_test.cc"],
    deps = [
        ":kernel",
        "//ir/base:error",
        "//ir/base:op",
        "//ir/base:type",
        "@gtest",
    ],
)

cc_test(
    name = "slot_table_test",
    srcs = ["slot_table_test.cc"],
    deps = [
        ":kernel",
        ":slot_table",
        "@gtest",
    ],
)

cc_library(
    name = "widen",
    srcs = ["widen.cc"],
    hdrs = ["widen.h"],
    implementation_deps = [":widened_term"],
    deps = [
        ":kernel",
        "//ir/base:type",
    ],
)

cc_library(
    name = "writer",
    hdrs = ["writer.h"],
    deps = [":kernel"],
)

cc_library(
    name = "conflicts",
    srcs = ["conflicts.cc"],
    hdrs = ["conflicts.h"],
    deps = [
        ":kernel",
        "@absl",
    ],
)

cc_test(
    name = "conflicts_test",
    size = "small",
    srcs = ["conflicts_test.cc"],
    deps = [
        ":conflicts",
        ":writer",
        "@gtest",
    ],
)

cc_library(
    name = "scatter_log",
    srcs = ["scatter_log.cc"],
    hdrs = ["scatter_log.h"],
    deps = [
        ":kernel",
        ":writer",
        "@absl",
    ],
)

cc_library(
    name = "log_replay",
    srcs = ["log_replay.cc"],
    hdrs = ["log_replay.h"],
    deps = [
        ":kernel",
        ":writer",
    ],
)

cc_library(
    name = "packed_access",
    srcs = ["packed_access.cc"],
    hdrs = ["packed_access.h"],
    deps = [":kernel"],
)

cc_library(
    name = "block_sums",
    srcs = ["block_sums.cc"],
    hdrs = ["block_sums.h"],
    deps = [
        ":kernel",
        ":packed_access",
        ":writer",
        "//ir/base:scalar",
    ],
)

cc_test(
    name = "packed_access_test",
    srcs = ["packed_access_test.cc"],
    deps = [
        ":block_sums",
        ":packed_access",
        "@gtest",
    ],
)

cc_library(
    name = "widened_term",
    hdrs = ["widened_term.h"],
)
