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
    deps = [
        ":object",
        "@absl",
    ],
)

cc_library(
    name = "gil",
    hdrs = ["gil.h"],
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
        "//array:layout",
        "//backends/runtime:budget",
        "//ir:error",
        "//ir:scalar",
    ],
    deps = [
        ":object",
        "//ad:tape",
        "//array",
        "//array:array_type",
        "//ir:type",
        "@absl",
    ],
)

cc_library(
    name = "coerce",
    srcs = ["coerce.cc"],
    hdrs = ["coerce.h"],
    implementation_deps = [
        ":array_object",
        ":hooks",
        ":host_array",
        "//array:convert",
        "//array:create",
        "//array:layout",
        "//backends/runtime:transfer",
        "//ir:error",
        "//ir:scalar",
        "//ir/trace:builder",
    ],
    deps = [
        ":object",
        "//ad:tape",
        "//array",
        "//array:array_type",
        "//ir:type",
        "@absl",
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
        "//ad:tape",
        "//array",
        "@absl",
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
        ":frames",
        "//python/autodiff:custom",
        "//python/autodiff:gradients",
        "//python/autodiff:scopes",
        "//python/autodiff:transforms",
        "//python/control:locals",
        "//python/control:regions",
        "//python/control:trees",
        "//python/extras:debug",
        "//python/extras:random",
        "//python/extras:stateful",
        "//python/extras:texture",
        "//python/freeze:frozen",
        "//python/interop:calls",
        "//python/interop:exchange",
        "//python/interop:rule",
        "//python/runtime:devices",
        "//python/runtime:evaluation",
        "//python/runtime:history",
        "//python/runtime:host",
        "//python/runtime:statistics",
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
        ":daemon_threads",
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

cc_library(
    name = "daemon_threads",
    srcs = ["daemon_threads.cc"],
    implementation_deps = [":object"],
    linkopts = ["-Wl,--wrap=__gxx_personality_v0"],
    alwayslink = True,
)

cc_library(
    name = "frames",
    srcs = ["frames.cc"],
    hdrs = ["frames.h"],
    implementation_deps = [
        ":function",
        "//ir:error",
    ],
    deps = [":object"],
)

cc_library(
    name = "host_array",
    srcs = ["host_array.cc"],
    hdrs = ["host_array.h"],
    implementation_deps = [
        "//array:convert",
        "//array:create",
        "//array:layout",
        "//backends/runtime:transfer",
        "//ir:error",
        "//ir:scalar",
        "//ir/trace:builder",
        "@absl",
    ],
    deps = [
        ":object",
        "//array",
        "//array:array_type",
        "//ir:type",
    ],
)
