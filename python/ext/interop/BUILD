package(default_visibility = ["//python:__subpackages__"])

cc_library(
    name = "capsule",
    srcs = ["capsule.cc"],
    hdrs = ["capsule.h"],
    implementation_deps = ["//ir/base:error"],
    deps = [
        "//interop/dlpack:export",
        "//interop/dlpack:foreign_tensor",
        "//python/ext:object",
    ],
)

cc_library(
    name = "exchange",
    srcs = ["exchange.cc"],
    hdrs = ["exchange.h"],
    implementation_deps = [
        ":capsule",
        "//array/core:convert",
        "//backends/runtime:host",
        "//interop/dlpack:export",
        "//interop/dlpack:import",
        "//interop/dlpack:stream",
        "//ir/base:error",
        "//python/ext:array_object",
        "//python/ext:hooks",
    ],
    deps = [
        "//array/core:array",
        "//python/ext:object",
    ],
)

cc_library(
    name = "calls",
    srcs = ["calls.cc"],
    hdrs = ["calls.h"],
    implementation_deps = [
        ":capsule",
        "//interop/dlpack:stream",
        "//python/ext:array_object",
        "//python/ext:coerce",
    ],
    deps = [
        "//interop/call",
        "//python/ext:object",
        "@absl",
    ],
)

cc_library(
    name = "rule",
    srcs = ["rule.cc"],
    hdrs = ["rule.h"],
    implementation_deps = [
        "//ad/tape:ops",
        "//ad/tape:references",
        "//ad/tape:rule",
        "//interop/dlpack:tensor",
        "//ir/base:error",
        "//python/ext:array_object",
        "//python/ext:gil",
        "//python/ext/autodiff:cycles",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "bind",
    srcs = ["bind.cc"],
    hdrs = ["bind.h"],
    implementation_deps = [
        ":caller",
        ":calls",
        ":capsule",
        ":exchange",
        ":rule",
        "//backends/runtime:host",
        "//interop/call",
        "//interop/dlpack:copy_into",
        "//interop/dlpack:export",
        "//interop/dlpack:foreign_tensor",
        "//interop/dlpack:format",
        "//interop/dlpack:stream",
        "//ir/trace:placeholder",
        "//python/ext:casters",
        "//python/ext:coerce",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "caller",
    srcs = ["caller.cc"],
    hdrs = ["caller.h"],
    implementation_deps = ["@python"],
    linkopts = ["-ldl"],
)
