# The parsers that are written in C++, compiled again with coverage, for fuzz.py.
cc_binary(
    name = "native_parsers.so",
    testonly = True,
    srcs = [
        "native_parsers.cc",
        "//array/core:serialize.cc",
        "//backends/disk_cache:entry.cc",
        "//backends/disk_cache:entry.h",
    ],
    copts = [
        "-fsanitize-coverage=trace-pc",
        "-D_GLIBCXX_ASSERTIONS",
    ],
    linkopts = ["-Wl,--exclude-libs=ALL,-Bsymbolic"],
    linkshared = True,
    tags = ["manual"],
    deps = [
        "//array/core:layout",
        "//array/core:serialize",
        "//backends/runtime:transfer",
        "//ir/base:error",
        "//ir/trace:builder",
        "@absl",
        "@cc//:static_runtime",
        "@llvm",
    ],
)
