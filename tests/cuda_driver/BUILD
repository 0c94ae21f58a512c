# A stand-in for the CUDA driver library. It depends on nothing in the product.

package(default_testonly = True)

cc_binary(
    name = "libcuda.so.1",
    additional_linker_inputs = ["exports.lds"],
    linkopts = [
        "-Wl,--version-script=$(location exports.lds)",
        "-Wl,-soname,libcuda.so.1",
        "-Wl,--no-undefined",
    ],
    linkshared = True,
    visibility = ["//visibility:public"],
    deps = [
        ":api",
        "@cc//:static_runtime",
    ],
)

cc_library(
    name = "api",
    srcs = [
        "copy_api.cc",
        "device_api.cc",
        "error_api.cc",
        "graph_api.cc",
        "memory_api.cc",
        "module_api.cc",
        "stream_api.cc",
    ],
    # exports.lds hides all but the entry points.
    copts = ["-fvisibility=default"],
    deps = [
        ":device",
        ":driver",
        ":fault",
        ":launch",
        "//tests/cuda_driver/ptx:parser",
    ],
    alwayslink = True,
)

cc_library(
    name = "fault",
    hdrs = ["fault.h"],
    visibility = [":__subpackages__"],
    deps = [
        "@absl",
        "@cuda",
    ],
)

cc_library(
    name = "settings",
    srcs = ["settings.cc"],
    hdrs = ["settings.h"],
    deps = [
        ":fault",
        "@absl",
    ],
)

cc_library(
    name = "device",
    hdrs = ["device.h"],
    deps = [
        ":settings",
        "//tests/cuda_driver/ptx:program",
    ],
)

cc_library(
    name = "address_space",
    srcs = ["address_space.cc"],
    hdrs = ["address_space.h"],
    deps = [
        ":fault",
        ":settings",
        "//tests/cuda_driver/ptx:kernel_memory",
    ],
)

cc_library(
    name = "context",
    srcs = ["context.cc"],
    hdrs = ["context.h"],
    deps = [":fault"],
)

cc_library(
    name = "driver",
    srcs = ["driver.cc"],
    hdrs = ["driver.h"],
    deps = [
        ":address_space",
        ":context",
        ":fault",
        ":settings",
        "//tests/cuda_driver/ptx:program",
        "//tests/cuda_driver/ptx:scheduler",
        "@absl",
    ],
)

cc_library(
    name = "launch",
    srcs = ["launch.cc"],
    hdrs = ["launch.h"],
    deps = [
        ":device",
        ":driver",
        ":settings",
        "//tests/cuda_driver/ptx:scheduler",
    ],
)

cc_library(
    name = "fixture",
    srcs = ["fixture.cc"],
    hdrs = ["fixture.h"],
    deps = [
        ":api",
        ":fault",
        "@gtest",
    ],
)

[
    cc_test(
        name = name,
        size = "small",
        srcs = [name + ".cc"],
        deps = [":fixture"],
    )
    for name in [
        "api_test",
        "arithmetic_test",
        "threads_test",
    ]
]

cc_test(
    name = "library_test",
    size = "small",
    srcs = ["library_test.cc"],
    data = [":libcuda.so.1"],
    linkopts = ["-ldl"],
    deps = [
        "@cuda",
        "@gtest",
    ],
)
