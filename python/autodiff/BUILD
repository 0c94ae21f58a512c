package(default_visibility = ["//python:__subpackages__"])

cc_library(
    name = "custom",
    srcs = ["custom.cc"],
    hdrs = ["custom.h"],
    implementation_deps = [
        "//ad:custom",
        "//array",
        "//array:gradient",
        "//ir:ref",
        "//python:array_object",
        "//python:function",
        "//python:gil",
        "//python:pytree",
    ],
    deps = ["//python:object"],
)

cc_library(
    name = "gradients",
    srcs = ["gradients.cc"],
    hdrs = ["gradients.h"],
    implementation_deps = [
        "//ad:gradient",
        "//ad:recording",
        "//array",
        "//array:gradient",
        "//ir:error",
        "//python:array_object",
        "//python:coerce",
        "//python:function",
        "//python:pytree",
    ],
    deps = ["//python:object"],
)

cc_library(
    name = "scopes",
    srcs = ["scopes.cc"],
    hdrs = ["scopes.h"],
    implementation_deps = [
        "//ad:recording",
        "//ad:traversal",
        "//array",
        "//python:frames",
        "//python:function",
        "//python:pytree",
    ],
    deps = ["//python:object"],
)

cc_library(
    name = "transforms",
    srcs = ["transforms.cc"],
    hdrs = ["transforms.h"],
    implementation_deps = [
        "//ad:transform",
        "//array",
        "//array:elementwise",
        "//array:gradient",
        "//ir:error",
        "//ir/trace:builder",
        "//python:array_object",
        "//python:coerce",
        "//python:function",
        "//python:pytree",
    ],
    deps = ["//python:object"],
)
