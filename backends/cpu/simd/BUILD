package(default_visibility = [
    "//array/geometry:__pkg__",
    "//backends/cpu:__subpackages__",
])

cc_library(
    name = "instruction_set",
    hdrs = ["instruction_set.h"],
)

cc_library(
    name = "vector",
    hdrs = ["vector.h"],
    deps = [":instruction_set"],
)

cc_library(
    name = "combine",
    hdrs = ["combine.h"],
    deps = [
        "//ir/base:op",
        "//ir/base:primitives",
    ],
)
