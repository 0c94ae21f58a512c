package(default_visibility = ["//visibility:public"])

cc_library(
    name = "error",
    hdrs = ["error.h"],
    deps = ["@absl"],
)

cc_library(
    name = "per_thread",
    hdrs = ["per_thread.h"],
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
    deps = [
        ":op",
        ":type",
    ],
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
        ":type",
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
    deps = [
        ":op",
        ":type",
    ],
)

cc_test(
    name = "scalar_test",
    srcs = ["scalar_test.cc"],
    deps = [
        ":error",
        ":op",
        ":scalar",
        ":type",
        "@gtest",
    ],
)

cc_library(
    name = "flags",
    hdrs = ["flags.h"],
    deps = [":trace_state"],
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

cc_library(
    name = "trace_state",
    hdrs = ["trace_state.h"],
)

cc_library(
    name = "origin",
    hdrs = ["origin.h"],
    deps = [":trace_state"],
)

cc_test(
    name = "origin_test",
    size = "small",
    srcs = ["origin_test.cc"],
    deps = [
        ":origin",
        "@gtest",
    ],
)

cc_library(
    name = "external",
    hdrs = ["external.h"],
)

cc_library(
    name = "matrix_shape",
    hdrs = ["matrix_shape.h"],
    deps = [
        ":op",
    ],
)

cc_library(
    name = "sort_by_id",
    hdrs = ["sort_by_id.h"],
)

cc_library(
    name = "pool",
    hdrs = ["pool.h"],
    deps = [":prefetch"],
)

cc_library(
    name = "prefetch",
    hdrs = ["prefetch.h"],
)
