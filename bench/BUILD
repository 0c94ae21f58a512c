cc_binary(
    name = "interpreter_bench",
    srcs = ["interpreter_bench.cc"],
    deps = [
        "//backends/cpu/interpreter",
        "//backends/cpu/interpreter:sketch",
        "//ir:scalar",
        "@benchmark",
    ],
)
