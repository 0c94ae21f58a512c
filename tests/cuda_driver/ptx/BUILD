# Parses and executes PTX.

package(
    default_testonly = True,
    default_visibility = ["//tests/cuda_driver:__pkg__"],
)

cc_library(
    name = "program",
    hdrs = ["program.h"],
)

cc_library(
    name = "warp",
    hdrs = ["warp.h"],
    deps = [":program"],
)

cc_library(
    name = "floats",
    hdrs = ["floats.h"],
    deps = [
        ":program",
        ":warp",
    ],
)

cc_library(
    name = "lexer",
    srcs = ["lexer.cc"],
    hdrs = ["lexer.h"],
    deps = ["//tests/cuda_driver:fault"],
)

cc_library(
    name = "decoder",
    srcs = ["decoder.cc"],
    hdrs = ["decoder.h"],
    deps = [
        ":program",
        "//tests/cuda_driver:fault",
    ],
)

cc_library(
    name = "kernel_memory",
    srcs = ["kernel_memory.cc"],
    hdrs = ["kernel_memory.h"],
    deps = [
        ":program",
        ":warp",
        "//tests/cuda_driver:fault",
    ],
)

cc_library(
    name = "integer_ops",
    srcs = ["integer_ops.cc"],
    hdrs = ["integer_ops.h"],
    deps = [
        ":decoder",
        ":warp",
    ],
)

cc_library(
    name = "float_ops",
    srcs = ["float_ops.cc"],
    hdrs = ["float_ops.h"],
    deps = [
        ":decoder",
        ":floats",
        ":warp",
    ],
)

cc_library(
    name = "move_ops",
    srcs = ["move_ops.cc"],
    hdrs = ["move_ops.h"],
    deps = [
        ":decoder",
        ":floats",
        ":warp",
    ],
)

cc_library(
    name = "memory_ops",
    srcs = ["memory_ops.cc"],
    hdrs = ["memory_ops.h"],
    deps = [
        ":decoder",
        ":floats",
        ":kernel_memory",
        ":warp",
        "//tests/cuda_driver:fault",
    ],
)

cc_library(
    name = "warp_ops",
    srcs = ["warp_ops.cc"],
    hdrs = ["warp_ops.h"],
    deps = [
        ":decoder",
        ":warp",
        "//tests/cuda_driver:fault",
    ],
)

cc_library(
    name = "link",
    srcs = ["link.cc"],
    hdrs = ["link.h"],
    deps = [
        ":kernel_memory",
        ":program",
        "//tests/cuda_driver:fault",
    ],
)

cc_library(
    name = "parser",
    srcs = ["parser.cc"],
    hdrs = ["parser.h"],
    deps = [
        ":decoder",
        ":float_ops",
        ":integer_ops",
        ":lexer",
        ":link",
        ":memory_ops",
        ":move_ops",
        ":program",
        ":warp_ops",
        "//tests/cuda_driver:fault",
        "@absl",
    ],
)

cc_library(
    name = "scheduler",
    srcs = ["scheduler.cc"],
    hdrs = ["scheduler.h"],
    deps = [
        ":kernel_memory",
        ":program",
        ":warp",
        "//tests/cuda_driver:fault",
    ],
)
