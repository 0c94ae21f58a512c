cc_library(
    name = "entry",
    srcs = ["entry.cc"],
    hdrs = ["entry.h"],
    implementation_deps = [
        "@absl",
        "@llvm",
    ],
)

cc_library(
    name = "disk_cache",
    srcs = ["disk_cache.cc"],
    hdrs = ["disk_cache.h"],
    implementation_deps = [
        ":entry",
        "@absl",
    ],
    visibility = ["//visibility:public"],
)
