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
    name = "scalar",
    hdrs = ["scalar.h"],
    deps = [":op"],
)

cc_library(
    name = "kernel",
    hdrs = ["kernel.h"],
    deps = [":op"],
)
