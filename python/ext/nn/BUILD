package(default_visibility = ["//python:__subpackages__"])

cc_library(
    name = "bind",
    srcs = ["bind.cc"],
    hdrs = ["bind.h"],
    implementation_deps = [
        "//array/nn:hash_encoding",
        "//array/nn:matrix_view",
        "//python/ext:casters",
        "//python/ext:coerce",
    ],
    deps = [
        "//python/ext:object",
    ],
)
