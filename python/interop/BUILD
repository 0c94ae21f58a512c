package(default_visibility = ["//python:__pkg__"])

cc_library(
    name = "capsule",
    srcs = ["capsule.cc"],
    hdrs = ["capsule.h"],
    implementation_deps = ["//ir:error"],
    deps = [
        "//interop:export",
        "//interop:foreign_tensor",
        "//python:object",
    ],
)

cc_library(
    name = "exchange",
    srcs = ["exchange.cc"],
    hdrs = ["exchange.h"],
    implementation_deps = [
        ":capsule",
        "//array:convert",
        "//backends/runtime:host",
        "//interop:export",
        "//interop:import",
        "//interop:stream",
        "//ir:error",
        "//python:array_object",
        "//python:function",
        "//python:hooks",
    ],
    deps = ["//python:object"],
)

cc_library(
    name = "calls",
    srcs = ["calls.cc"],
    hdrs = ["calls.h"],
    implementation_deps = [
        ":capsule",
        "//interop:call",
        "//interop:format",
        "//interop:stream",
        "//python:array_object",
        "//python:coerce",
        "//python:function",
    ],
    deps = ["//python:object"],
)

cc_library(
    name = "rule",
    srcs = ["rule.cc"],
    hdrs = ["rule.h"],
    implementation_deps = [
        "//ad:ops",
        "//ad:rule",
        "//interop:tensor",
        "//ir:error",
        "//python:array_object",
        "//python:function",
        "//python:gil",
    ],
    deps = ["//python:object"],
)
