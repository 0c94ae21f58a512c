package(default_visibility = ["//python:__subpackages__"])

cc_library(
    name = "frozen",
    srcs = ["frozen.cc"],
    hdrs = ["frozen.h"],
    deps = [
        ":observe",
        ":walk",
        "//freeze:explain",
        "//freeze:inputs",
        "//freeze:recorder",
        "//freeze:recording",
        "//freeze:script_writer",
        "//ir/base:error",
        "//ir/trace:builder",
        "//python/ext:array_object",
        "//python/ext:casters",
        "//python/ext:object",
    ],
)

cc_library(
    name = "walk",
    srcs = ["walk.cc"],
    hdrs = ["walk.h"],
    deps = [
        "//ir/base:error",
        "//python/ext:array_object",
        "//python/ext:object",
        "@absl",
    ],
)

cc_library(
    name = "observe",
    srcs = ["observe.cc"],
    hdrs = ["observe.h"],
    deps = [
        "//python/ext:object",
        "@absl",
    ],
)
