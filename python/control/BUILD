package(default_visibility = ["//python:__subpackages__"])

cc_library(
    name = "locals",
    srcs = ["locals.cc"],
    hdrs = ["locals.h"],
    implementation_deps = [
        "//ad:access",
        "//ad:memory",
        "//array",
        "//array/control:state",
        "//ir:error",
        "//ir/trace:memory",
        "//python:array_object",
        "//python:coerce",
        "//python:function",
    ],
    deps = ["//python:object"],
)

cc_library(
    name = "regions",
    srcs = ["regions.cc"],
    hdrs = ["regions.h"],
    implementation_deps = [
        ":captures",
        "//array/control:branches",
        "//array/control:evaluated_loop",
        "//array/control:state",
        "//array/control:symbolic_loop",
        "//ir:error",
        "//ir/registry:scope",
        "//python:array_object",
        "//python:coerce",
        "//python:frames",
        "//python:function",
        "//python/runtime:host",
    ],
    deps = ["//python:object"],
)

cc_library(
    name = "trees",
    srcs = ["trees.cc"],
    hdrs = ["trees.h"],
    implementation_deps = [
        "//array",
        "//array/control:state",
        "//ir:error",
        "//python:array_object",
        "//python:function",
        "//python:pytree",
    ],
    deps = ["//python:object"],
)

cc_library(
    name = "captures",
    srcs = ["captures.cc"],
    hdrs = ["captures.h"],
    implementation_deps = [
        "//ad:control_flow",
        "//array",
        "//array:rebind",
        "//python:array_object",
        "//python:frames",
        "//python:function",
        "//python:pytree",
        "@absl",
    ],
    deps = ["//python:object"],
)
