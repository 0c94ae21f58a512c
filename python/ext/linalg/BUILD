package(default_visibility = [
    "//python:__subpackages__",
])

cc_library(
    name = "bind",
    srcs = ["bind.cc"],
    hdrs = ["bind.h"],
    implementation_deps = [
        "//array/core:array",
        "//array/linalg:conjugate_gradients",
        "//array/linalg:functions",
        "//python/ext:array_object",
        "//python/ext:coerce",
        "//python/ext:frames",
        "//python/ext:function",
        "@absl",
    ],
    deps = [
        "//python/ext:object",
    ],
)
