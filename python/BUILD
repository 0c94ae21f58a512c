package(default_visibility = ["//python:__subpackages__"])

cc_library(
    name = "object",
    srcs = ["object.cc"],
    hdrs = ["object.h"],
    implementation_deps = ["//ir:error"],
    deps = [
        "@absl",
        "@python",
    ],
)

cc_library(
    name = "function",
    srcs = ["function.cc"],
    hdrs = ["function.h"],
    implementation_deps = ["//ir:error"],
    deps = [":object"],
)

cc_library(
    name = "hooks",
    hdrs = ["hooks.h"],
    deps = [
        ":object",
        "//array",
    ],
)

cc_library(
    name = "array_object",
    srcs = ["array_object.cc"],
    hdrs = ["array_object.h"],
    implementation_deps = [
        ":hooks",
        "//array:create",
        "//backends/runtime:budget",
        "//backends/runtime:transfer",
        "//ir:error",
        "//ir:scalar",
    ],
    deps = [
        ":object",
        "//array",
    ],
)

cc_library(
    name = "coerce",
    srcs = ["coerce.cc"],
    hdrs = ["coerce.h"],
    implementation_deps = [
        ":array_object",
        ":hooks",
        "//array:convert",
        "//array:create",
    ],
    deps = [
        ":object",
        "//array",
    ],
)

cc_library(
    name = "pytree",
    srcs = ["pytree.cc"],
    hdrs = ["pytree.h"],
    implementation_deps = [
        ":array_object",
        "//ir:error",
    ],
    deps = [
        ":object",
        "//array",
    ],
)

# Depend on this, not on @pybind11: libstdc++ is private to the extension, so the state that
# pybind11 shares between modules must be private too.
cc_library(
    name = "casters",
    hdrs = ["casters.h"],
    defines = ["PYBIND11_COMPILER_TYPE='\"tracejit\"'"],
    deps = [
        ":array_object",
        "@pybind11",
    ],
)

cc_library(
    name = "bindings",
    srcs = ["bindings.cc"],
    hdrs = ["bindings.h"],
    implementation_deps = [
        "//python/tensor:indexing",
        "//python/tensor:linear",
        "//python/tensor:memory",
        "//python/tensor:reductions",
        "//python/tensor:shapes",
        "//python/types:bind",
    ],
    deps = [":object"],
)

cc_binary(
    name = "tracejit/_core.so",
    srcs = ["module.cc"],
    additional_linker_inputs = ["exports.lds"],
    linkopts = ["-Wl,--version-script=$(location exports.lds)"],
    linkshared = True,
    deps = [
        ":bindings",
        ":casters",
        "//ir:error",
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
    ],
    visibility = ["//visibility:public"],
)
