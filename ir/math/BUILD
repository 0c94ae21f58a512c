cc_library(
    name = "emitter",
    hdrs = ["emitter.h"],
    visibility = [
        "//backends/cpu/testing:__pkg__",
        "//ir/schedule:__pkg__",
        "//ir/trace:__pkg__",
    ],
    deps = [
        "//ir/base:op",
        "@absl",
    ],
)

cc_library(
    name = "expand",
    srcs = ["expand.cc"],
    hdrs = ["expand.h"],
    implementation_deps = [
        ":exponential",
        ":expression",
        ":logarithm",
        ":logistic",
        ":power",
        ":special",
        ":trigonometric",
        "//ir/base:error",
        "//ir/base:scalar",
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
        "//ir/base:error",
        "//ir/base:scalar",
        "@gtest",
    ],
)

cc_library(
    name = "expression",
    srcs = ["expression.cc"],
    hdrs = ["expression.h"],
    implementation_deps = [
        "//ir/base:error",
        "//ir/base:scalar",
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
    deps = [":expression"],
)

cc_library(
    name = "logarithm",
    srcs = ["logarithm.cc"],
    hdrs = ["logarithm.h"],
    implementation_deps = [
        ":coefficients",
        "//ir/base:scalar",
    ],
    deps = [":expression"],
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
    deps = [":expression"],
)

cc_library(
    name = "quadrant",
    srcs = ["quadrant.cc"],
    hdrs = ["quadrant.h"],
    implementation_deps = ["//ir/base:op"],
    deps = [":expression"],
)

cc_library(
    name = "trigonometric",
    srcs = ["trigonometric.cc"],
    hdrs = ["trigonometric.h"],
    implementation_deps = [
        ":coefficients",
        ":quadrant",
    ],
    deps = [":expression"],
)

cc_library(
    name = "logistic",
    srcs = ["logistic.cc"],
    hdrs = ["logistic.h"],
    implementation_deps = [
        ":exponential",
        ":logarithm",
    ],
    deps = [":expression"],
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
    deps = [":expression"],
)

cc_library(
    name = "accuracy",
    testonly = True,
    srcs = ["accuracy.cc"],
    hdrs = ["accuracy.h"],
    implementation_deps = [
        ":expand",
        "//ir/base:error",
        "//ir/base:scalar",
    ],
    deps = ["//ir/base:op"],
)

cc_test(
    name = "accuracy_test",
    srcs = ["accuracy_test.cc"],
    deps = [
        ":accuracy",
        ":expand",
        "//ir/base:scalar",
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
