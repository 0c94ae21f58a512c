package(default_visibility = ["//python:__subpackages__"])

cc_library(
    name = "custom",
    srcs = ["custom.cc"],
    hdrs = ["custom.h"],
    implementation_deps = [
        ":cycles",
        "//ad/rules:custom",
        "//array/core:array",
        "//array/core:gradient",
        "//ir/base:origin",
        "//ir/base:ref",
        "//python/ext:array_object",
        "//python/ext:gil",
        "//python/ext:pytree",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "gradients",
    srcs = ["gradients.cc"],
    hdrs = ["gradients.h"],
    implementation_deps = [
        "//ad/tape:recording",
        "//array/core:array",
        "//array/core:gradient",
        "//ir/base:error",
        "//python/ext:array_object",
        "//python/ext:coerce",
        "//python/ext:frames",
    ],
    deps = [
        "//ad/sweep:gradient",
        "//python/ext:object",
        "//python/ext:pytree",
        "@absl",
    ],
)

cc_library(
    name = "transforms",
    srcs = ["transforms.cc"],
    hdrs = ["transforms.h"],
    implementation_deps = [
        "//ad/sweep:transform",
        "//array/core:array",
        "//array/core:elementwise",
        "//array/core:gradient",
        "//ir/base:error",
        "//ir/trace:builder",
        "//python/ext:array_object",
        "//python/ext:coerce",
        "//python/ext:pytree",
    ],
    deps = [
        "//python/ext:object",
        "@absl",
    ],
)

cc_library(
    name = "bind",
    srcs = ["bind.cc"],
    hdrs = ["bind.h"],
    implementation_deps = [
        ":custom",
        ":gradients",
        ":transforms",
        "//ad/sweep:traversal",
        "//python/ext:casters",
        "//python/ext:frames",
        "//python/ext:function",
        "@absl",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "cycles",
    srcs = ["cycles.cc"],
    hdrs = ["cycles.h"],
    deps = [
        "//ad/tape",
        "//ad/tape:references",
        "//array/core:array",
        "//python/ext:array_object",
        "//python/ext:gil",
        "//python/ext:object",
        "@absl",
    ],
)
