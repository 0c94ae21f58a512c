package(default_visibility = ["//visibility:public"])

cc_library(
    name = "backend",
    hdrs = ["backend.h"],
    deps = [
        "//ir:buffer",
        "//ir:kernel",
        "//ir:routine",
        "@absl",
    ],
)
