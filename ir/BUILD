package(default_visibility = ["//visibility:public"])

cc_library(
    name = "error",
    hdrs = ["error.h"],
    deps = ["@absl"],
)

cc_library(
    name = "ref",
    hdrs = ["ref.h"],
)

cc_library(
    name = "type",
    hdrs = ["type.h"],
)

cc_library(
    name = "op",
    hdrs = ["op.h"],
    deps = [":type"],
)

cc_library(
    name = "buffer",
    hdrs = ["buffer.h"],
    deps = [":ref"],
)

cc_library(
    name = "routine",
    hdrs = ["routine.h"],
    deps = [":op"],
)

cc_library(
    name = "half",
    hdrs = ["half.h"],
)

cc_library(
    name = "primitives",
    hdrs = ["primitives.h"],
    deps = [
        ":half",
        ":op",
    ],
)

cc_library(
    name = "scalar",
    srcs = ["scalar.cc"],
    hdrs = ["scalar.h"],
    implementation_deps = [
        ":error",
        ":primitives",
    ],
    deps = [":op"],
)

cc_test(
    name = "scalar_test",
    srcs = ["scalar_test.cc"],
    deps = [
        ":error",
        ":scalar",
        "@gtest",
    ],
)

cc_library(
    name = "kernel",
    srcs = [
        "kernel.cc",
        "kernel_verify.cc",
    ],
    hdrs = ["kernel.h"],
    implementation_deps = [
        ":error",
        ":scalar",
        "@absl",
    ],
    deps = [":op"],
)

cc_test(
    name = "kernel_test",
    srcs = ["kernel_test.cc"],
    deps = [
        ":error",
        ":kernel",
        "@gtest",
    ],
)

cc_library(
    name = "flags",
    hdrs = ["flags.h"],
)

cc_library(
    name = "log",
    srcs = ["log.cc"],
    hdrs = ["log.h"],
)

cc_library(
    name = "short_lock",
    hdrs = ["short_lock.h"],
)
