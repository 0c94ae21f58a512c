cc_library(
    name = "emitter",
    hdrs = ["emitter.h"],
    visibility = [
        "//backends/cpu/testing:__pkg__",
        "//ir/schedule:__pkg__",
        "//ir/trace:__pkg__",
    ],
    deps = [
        "//ir:op",
        "@absl",
    ],
)

cc_library(
    name = "expand",
    srcs = ["expand.cc"],
    hdrs = ["expand.h"],
    implementation_deps = [
        ":exponential",
        ":logarithm",
        ":power",
        ":special",
        ":trigonometric",
        ":value",
        "//ir:error",
        "//ir:scalar",
    ],
    visibility = [
        "//backends/cpu/testing:__pkg__",
        "//ir/schedule:__pkg__",
        "//ir/trace:__pkg__",
    ],
    deps = [":emitter"],
)

cc_test(
    name = "expand_test",
    srcs = ["expand_test.cc"],
    deps = [
        ":expand",
        "//ir:error",
        "//ir:scalar",
        "@gtest",
    ],
)

cc_library(
    name = "value",
    srcs = ["value.cc"],
    hdrs = ["value.h"],
    implementation_deps = [
        "//ir:error",
        "//ir:scalar",
    ],
    deps = [":emitter"],
)

cc_library(
    name = "coefficients",
    hdrs = ["coefficients.h"],
)

cc_library(
    name = "exponential",
    srcs = ["exponential.cc"],
    hdrs = ["exponential.h"],
    implementation_deps = [":coefficients"],
    deps = [":value"],
)

cc_library(
    name = "logarithm",
    srcs = ["logarithm.cc"],
    hdrs = ["logarithm.h"],
    implementation_deps = [
        ":coefficients",
        "//ir:scalar",
    ],
    deps = [":value"],
)

cc_library(
    name = "power",
    srcs = ["power.cc"],
    hdrs = ["power.h"],
    implementation_deps = [
        ":coefficients",
        ":exponential",
        ":logarithm",
    ],
    deps = [":value"],
)

cc_library(
    name = "quadrant",
    srcs = ["quadrant.cc"],
    hdrs = ["quadrant.h"],
    implementation_deps = ["//ir:op"],
    deps = [":value"],
)

cc_library(
    name = "trigonometric",
    srcs = ["trigonometric.cc"],
    hdrs = ["trigonometric.h"],
    implementation_deps = [
        ":coefficients",
        ":quadrant",
    ],
    deps = [":value"],
)

cc_library(
    name = "special",
    srcs = ["special.cc"],
    hdrs = ["special.h"],
    implementation_deps = [
        ":coefficients",
        ":exponential",
        ":logarithm",
        ":trigonometric",
    ],
    deps = [":value"],
)

cc_library(
    name = "accuracy",
    testonly = True,
    srcs = ["accuracy.cc"],
    hdrs = ["accuracy.h"],
    implementation_deps = [
        ":expand",
        "//ir:error",
        "//ir:scalar",
    ],
    deps = ["//ir:op"],
)

cc_test(
    name = "accuracy_test",
    srcs = ["accuracy_test.cc"],
    deps = [
        ":accuracy",
        ":expand",
        "//ir:scalar",
        "@gtest",
    ],
)

cc_binary(
    name = "measure_accuracy",
    testonly = True,
    srcs = ["measure_accuracy.cc"],
    deps = [
        ":accuracy",
        "@absl",
    ],
)
