package(default_visibility = ["//visibility:public"])

cc_library(
    name = "emitter",
    hdrs = ["emitter.h"],
    deps = [
        "//ir:op",
        "@absl",
    ],
)

cc_library(
    name = "expand",
    hdrs = ["expand.h"],
    deps = [":emitter"],
)
