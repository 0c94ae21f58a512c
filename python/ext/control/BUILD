package(default_visibility = ["//python:__subpackages__"])

cc_library(
    name = "locals",
    srcs = ["locals.cc"],
    hdrs = ["locals.h"],
    implementation_deps = [
        "//ad/function:access",
        "//ad/rules:memory",
        "//array/control:state",
        "//array/core:array",
        "//ir/base:error",
        "//ir/trace:memory",
        "//python/ext:array_object",
        "//python/ext:coerce",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "regions",
    srcs = ["regions.cc"],
    hdrs = ["regions.h"],
    implementation_deps = [
        ":captures",
        ":locals",
        ":statements",
        "//ad/function:loop_region",
        "//array/control:captures",
        "//array/control:state",
        "//ir/registry:scope",
        "//python/ext:casters",
    ],
    deps = [
        "//ad/sweep:open_step",
        "//ir/trace:placeholder",
        "//python/ext:object",
    ],
)

cc_library(
    name = "trees",
    srcs = ["trees.cc"],
    hdrs = ["trees.h"],
    implementation_deps = [
        "//array/control:state",
        "//array/core:array",
        "//ir/base:error",
        "//python/ext:array_object",
        "//python/ext:casters",
        "//python/ext:pytree",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "captures",
    srcs = ["captures.cc"],
    hdrs = ["captures.h"],
    implementation_deps = [
        "//ad/function:region",
        "//ir/registry:graph",
        "//python/ext:pytree",
        "@absl",
    ],
    deps = [
        "//array/core:array",
        "//python/ext:object",
    ],
)

cc_library(
    name = "object_rules",
    srcs = ["object_rules.cc"],
    hdrs = ["object_rules.h"],
    deps = [
        "//python/ext:object",
        "@absl",
    ],
)

cc_library(
    name = "object_parts",
    srcs = ["object_parts.cc"],
    hdrs = ["object_parts.h"],
    deps = [
        ":object_rules",
        "//python/ext:object",
        "@absl",
    ],
)

cc_library(
    name = "object_graph",
    srcs = ["object_graph.cc"],
    hdrs = ["object_graph.h"],
    deps = [
        ":object_parts",
        ":object_rules",
        "//ad/tape",
        "//array/core:array",
        "//ir/base:error",
        "//python/ext:array_object",
        "//python/ext:object",
        "@absl",
    ],
)

cc_library(
    name = "snapshot",
    srcs = ["snapshot.cc"],
    hdrs = ["snapshot.h"],
    implementation_deps = [
        ":object_graph",
        ":object_parts",
        ":object_rules",
        "//python/ext:casters",
        "@pybind11",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "statements",
    srcs = ["statements.cc"],
    hdrs = ["statements.h"],
    deps = [
        "//array/control:branches",
        "//array/control:func",
        "//array/control:loops",
        "//array/control:scan",
        "//array/control:state",
        "//array/core:array",
        "//ir/base:error",
        "//python/ext:array_object",
        "//python/ext:coerce",
        "//python/ext:frames",
        "//python/ext:object",
        "@absl",
    ],
)
