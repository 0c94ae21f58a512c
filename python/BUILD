package(default_visibility = ["//python:__subpackages__"])

cc_binary(
    name = "tracejit/_core.so",
    additional_linker_inputs = ["exports.lds"],
    linkopts = ["-Wl,--version-script=$(location exports.lds)"],
    linkshared = True,
    deps = [
        "//python/ext:daemon_threads",
        "//python/ext:module",
        "@cc//:static_runtime",
    ],
)

filegroup(
    name = "package",
    srcs = glob([
        "tracejit/**/*.py",
        "tracejit/**/*.pyi",
    ]) + [
        "tracejit/py.typed",
        ":tracejit/_core.so",
        "//array/geometry:private_libraries",
    ],
    visibility = ["//visibility:public"],
)
