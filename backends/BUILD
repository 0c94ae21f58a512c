package(default_visibility = [
    "//:upper_layers",
    "//backends:__subpackages__",
])

cc_library(
    name = "backend",
    hdrs = ["backend.h"],
    deps = [
        "//ir/base:buffer",
        "//ir/base:routine",
        "//ir/kernel",
        "@absl",
    ],
)

cc_library(
    name = "registry",
    srcs = ["registry.cc"],
    hdrs = ["registry.h"],
    implementation_deps = [
        "//backends/cpu:cpu_backend",
        "//backends/cuda:cuda_backend",
        "//backends/cuda:devices",
    ],
    deps = [
        ":backend",
        "//ir/base:error",
    ],
)

cc_library(
    name = "async",
    hdrs = ["async.h"],
    deps = [":backend"],
)

cc_library(
    name = "batch",
    hdrs = ["batch.h"],
    deps = [":backend"],
)

cc_library(
    name = "probe",
    srcs = ["probe.cc"],
    hdrs = ["probe.h"],
)

cc_test(
    name = "probe_test",
    size = "small",
    srcs = ["probe_test.cc"],
    deps = [
        ":probe",
        "@gtest",
    ],
)
