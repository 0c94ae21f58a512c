package(default_visibility = ["//backends/cpu:__subpackages__"])

cc_library(
    name = "instruction_set",
    hdrs = ["instruction_set.h"],
)
