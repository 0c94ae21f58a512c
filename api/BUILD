# The public C++ headers. See docs/cpp.md.

# For programs: the headers, and the shared library that Python uses too.
cc_library(
    name = "tracejit",
    srcs = ["//python:tracejit/libtracejit.so"],
    visibility = ["//visibility:public"],
    deps = [":headers"],
)

# <tracejit/pybind11.h> is among them, and needs the user's own pybind11.
cc_library(
    name = "headers",
    hdrs = glob(["tracejit/**/*.h"]),
    includes = ["."],
    visibility = ["//:upper_layers"],
)

# The part that the library includes itself.
cc_library(
    name = "c_api",
    hdrs = [
        "tracejit/detail/c_api.h",
        "tracejit/version.h",
    ],
    includes = ["."],
    visibility = ["//:upper_layers"],
)
