package(default_visibility = ["//visibility:public"])

cc_library(
    name = "kernel",
    srcs = [
        "kernel.cc",
        "kernel_verify.cc",
    ],
    hdrs = ["kernel.h"],
    implementation_deps = [
        "//ir/base:error",
        "//ir/base:scalar",
        "@absl",
    ],
    deps = [
        "//ir/base:op",
        "//ir/base:type",
    ],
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
