load("//tools:hot_code.bzl", "HOT_LINKOPTS")

package(default_visibility = ["//python:__subpackages__"])

# All of the C++ code, the bindings included: see ext/loader.h.
cc_binary(
    name = "tracejit/libtracejit.so",
    additional_linker_inputs = ["library_exports.lds"],
    data = [":embree"],
    linkopts = HOT_LINKOPTS + [
        "-Wl,--version-script=$(location library_exports.lds)",
        "-Wl,-soname,libtracejit.so",
        # Its threads and thread-local objects outlive any module that has linked it.
        "-Wl,-z,nodelete",
    ],
    linkshared = True,
    visibility = ["//api:__pkg__"],
    deps = [
        "//capi:entry_points",
        "//python/ext:daemon_threads",
        "//python/ext:module",
        "@cc//:static_runtime",
    ],
)

cc_binary(
    name = "tracejit/_core.so",
    additional_linker_inputs = [
        "exports.lds",
        ":tracejit/libtracejit.so",
    ],
    linkopts = [
        "-Wl,--version-script=$(location exports.lds)",
        "$(location :tracejit/libtracejit.so)",
        "-Wl,--enable-new-dtags,-rpath,$$ORIGIN",
    ],
    linkshared = True,
    deps = [
        "//python/ext:loader",
        "@cc//:static_runtime",
    ],
)

# The library looks for these beside itself.
genrule(
    name = "embree",
    srcs = ["//array/geometry:private_libraries"],
    outs = [
        "tracejit/_embree/libtracejit_embree4.so",
        "tracejit/_embree/libtracejit_stdc++.so",
        "tracejit/_embree/libtracejit_tbb.so",
    ],
    cmd = "cp $(SRCS) $(RULEDIR)/tracejit/_embree",
    tags = ["no-cache"],
)

filegroup(
    name = "package",
    srcs = glob([
        "tracejit/**/*.py",
        "tracejit/**/*.pyi",
    ]) + [
        "tracejit/py.typed",
        ":embree",
        ":tracejit/_core.so",
        ":tracejit/libtracejit.so",
    ],
    visibility = ["//visibility:public"],
)
