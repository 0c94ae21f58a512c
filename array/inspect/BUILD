package(default_visibility = ["//python:__subpackages__"])

cc_library(
    name = "listing",
    srcs = ["listing.cc"],
    hdrs = ["listing.h"],
    deps = ["@absl"],
)

cc_test(
    name = "listing_test",
    srcs = ["listing_test.cc"],
    deps = [
        ":listing",
        "@gtest",
    ],
)

cc_library(
    name = "snapshot",
    srcs = ["snapshot.cc"],
    hdrs = ["snapshot.h"],
    implementation_deps = [
        "//ad/tape",
        "//ir/base:scalar",
        "//ir/registry:graph",
        "//ir/trace:builder",
    ],
    deps = [
        ":listing",
        "//ad/tape",
        "//ir/trace:formula_cache",
        "@absl",
    ],
)
