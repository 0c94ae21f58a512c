package(default_visibility = ["//python:__subpackages__"])

cc_library(
    name = "frozen",
    srcs = ["frozen.cc"],
    hdrs = ["frozen.h"],
    deps = [
        ":walk",
        "//freeze:explain",
        "//freeze:inputs",
        "//freeze:recorder",
        "//freeze:recording",
        "//freeze:script_writer",
        "//ir:error",
        "//ir/trace:builder",
        "//python:array_object",
        "//python:function",
        "//python:object",
    ],
)

cc_library(
    name = "walk",
    srcs = ["walk.cc"],
    hdrs = ["walk.h"],
    deps = [
        "//ir:error",
        "//python:array_object",
        "//python:function",
        "//python:object",
        "@absl",
    ],
)
