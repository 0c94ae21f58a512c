# Tests of the public headers, which only call the library and so are compiled without optimisation.

cc_library(
    name = "testing",
    testonly = True,
    hdrs = ["testing.h"],
    deps = [
        "//api:headers",
        "@gtest",
    ],
)

# It links the libraries themselves, so that the sanitizers see both sides.
cc_test(
    name = "api_test",
    size = "small",
    srcs = [
        "arrays_test.cc",
        "autodiff_test.cc",
        "control_test.cc",
        "pointers_test.cc",
    ],
    copts = ["-O0"],
    deps = [
        ":testing",
        "//capi:entry_points",
    ],
)

cc_test(
    name = "library_test",
    size = "small",
    srcs = ["library_test.cc"],
    copts = ["-O0"],
    linkopts = ["-ldl"],
    tags = ["no-sanitizer"],
    deps = [
        ":testing",
        "//api:tracejit",
    ],
)
