package(default_visibility = ["//python:__subpackages__"])

cc_library(
    name = "frozen",
    srcs = ["frozen.cc"],
    hdrs = ["frozen.h"],
    deps = [
        "//freeze:explain",
        "//freeze:inputs",
        "//freeze:recorder",
        "//freeze:recording",
        "//freeze:script_writer",
        "//ir:error",
        "//python:array_object",
        "//python:function",
        "//python:object",
    ],
)
