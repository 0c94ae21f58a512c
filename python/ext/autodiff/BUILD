package(default_visibility = ["//python:__subpackages__"])

cc_library(
    name = "custom",
    srcs = ["custom.cc"],
    hdrs = ["custom.h"],
    implementation_deps = [
        "//ad/rules:custom",
        "//array/core:array",
        "//array/core:gradient",
        "//ir/base:ref",
        "//python/ext:array_object",
        "//python/ext:function",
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
        "//ad/sweep:gradient",
        "//ad/tape:recording",
        "//array/core:array",
        "//array/core:gradient",
        "//ir/base:error",
        "//python/ext:array_object",
        "//python/ext:coerce",
        "//python/ext:function",
        "//python/ext:pytree",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "scopes",
    srcs = ["scopes.cc"],
    hdrs = ["scopes.h"],
    implementation_deps = [
        "//ad/sweep:traversal",
        "//ad/tape:recording",
        "//array/core:array",
        "//python/ext:frames",
        "//python/ext:function",
        "//python/ext:pytree",
    ],
    deps = ["//python/ext:object"],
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
        "//python/ext:function",
        "//python/ext:pytree",
    ],
    deps = ["//python/ext:object"],
)
