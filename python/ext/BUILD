load("//tools:hot_code.bzl", "HOT_COPTS")

package(default_visibility = ["//python:__subpackages__"])

cc_library(
    name = "object",
    srcs = ["object.cc"],
    hdrs = ["object.h"],
    implementation_deps = [
        ":call_errors",
        "//ir/base:error",
        "@pybind11",
    ],
    deps = [
        "@absl",
        "@python",
    ],
)

cc_library(
    name = "call_errors",
    srcs = ["call_errors.cc"],
    hdrs = ["call_errors.h"],
    implementation_deps = ["//ir/base:error"],
    deps = [
        "@absl",
        "@python",
    ],
)

cc_library(
    name = "function",
    srcs = ["function.cc"],
    hdrs = ["function.h"],
    copts = HOT_COPTS,
    implementation_deps = [
        ":call_errors",
        "//ir/base:error",
    ],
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
        "//array/core:array",
        "//array/core:array_type",
    ],
)

cc_library(
    name = "array_object",
    srcs = ["array_object.cc"],
    hdrs = ["array_object.h"],
    copts = HOT_COPTS,
    implementation_deps = [
        ":hooks",
        "//array/core:create",
        "//array/core:layout",
        "//backends/runtime:budget",
        "//ir/base:error",
        "//ir/base:scalar",
    ],
    deps = [
        ":object",
        "//ad/tape",
        "//array/core:array",
        "//array/core:array_type",
        "//ir/base:type",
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
        "//array/core:convert",
        "//array/core:create",
        "//array/core:layout",
        "//backends/runtime:transfer",
        "//ir/base:error",
        "//ir/base:scalar",
        "//ir/trace:builder",
    ],
    deps = [
        ":object",
        "//ad/tape",
        "//array/core:array",
        "//array/core:array_type",
        "//ir/base:type",
        "@absl",
    ],
)

cc_library(
    name = "pytree",
    srcs = ["pytree.cc"],
    hdrs = ["pytree.h"],
    implementation_deps = [
        ":array_object",
        "//ir/base:error",
    ],
    deps = [
        ":object",
        "//ad/tape",
        "//array/core:array",
        "@absl",
    ],
)

cc_library(
    name = "foreign_modules",
    srcs = ["foreign_modules.cc"],
    hdrs = ["foreign_modules.h"],
    implementation_deps = [
        ":array_object",
        ":coerce",
        ":object",
        "//array/core:array",
        "//capi:releases",
        "//capi:table",
        "//capi:values",
    ],
)

cc_library(
    name = "bindings",
    srcs = ["bindings.cc"],
    hdrs = ["bindings.h"],
    implementation_deps = [
        ":foreign_modules",
        "//python/ext/autodiff:bind",
        "//python/ext/control:regions",
        "//python/ext/control:snapshot",
        "//python/ext/control:trees",
        "//python/ext/extras:bind",
        "//python/ext/extras:distributions",
        "//python/ext/freeze:frozen",
        "//python/ext/geometry:bind",
        "//python/ext/interop:bind",
        "//python/ext/linalg:bind",
        "//python/ext/nn:bind",
        "//python/ext/runtime:bind",
        "//python/ext/runtime:host",
        "//python/ext/tensor:bind",
        "//python/ext/types:bind",
    ],
    deps = [":object"],
)

cc_library(
    name = "daemon_threads",
    srcs = ["daemon_threads.cc"],
    implementation_deps = ["@python"],
    linkopts = ["-Wl,--wrap=__gxx_personality_v0"],
    alwayslink = True,
)

cc_library(
    name = "frames",
    srcs = ["frames.cc"],
    hdrs = ["frames.h"],
    implementation_deps = ["//ir/base:error"],
    deps = [":object"],
)

cc_library(
    name = "host_array",
    srcs = ["host_array.cc"],
    hdrs = ["host_array.h"],
    implementation_deps = [
        "//array/core:convert",
        "//array/core:create",
        "//array/core:layout",
        "//backends/runtime:transfer",
        "//ir/base:error",
        "//ir/base:scalar",
        "//ir/trace:builder",
        "@absl",
    ],
    deps = [
        ":object",
        "//array/core:array",
        "//array/core:array_type",
        "//ir/base:type",
    ],
)

cc_library(
    name = "module",
    srcs = [
        "loader.h",
        "module.cc",
    ],
    deps = [
        ":bindings",
        ":casters",
        ":object",
        ":publish",
        "//api:c_api",
        "@pybind11",
    ],
    alwayslink = True,
)

cc_library(
    name = "casters",
    hdrs = ["casters.h"],
    deps = [
        ":array_object",
        ":object",
        "//array/core:array",
        "//array/core:array_type",
        "@absl",
        "@pybind11",
    ],
)

cc_library(
    name = "publish",
    srcs = ["publish.cc"],
    hdrs = ["publish.h"],
    implementation_deps = [
        ":call_errors",
        ":casters",
        ":function",
        "//ir/base:error",
        "@absl",
    ],
    deps = [":object"],
)

cc_binary(
    name = "call_styles.so",
    srcs = ["call_styles.cc"],
    linkshared = True,
    tags = ["manual"],
    deps = [
        ":function",
        ":object",
        "@cc//:static_runtime",
        "@pybind11",
    ],
)

cc_library(
    name = "loader",
    srcs = [
        "loader.cc",
        "loader.h",
    ],
    deps = [
        "//api:c_api",
        "@python",
    ],
    alwayslink = True,
)
