package(default_visibility = [
    "//:upper_layers",
    "//ad:__subpackages__",
    "//backends/runtime:__pkg__",
    "//ir:__subpackages__",
])

cc_library(
    name = "program",
    hdrs = ["program.h"],
    deps = [
        "//ir/base:buffer",
        "//ir/base:op",
        "//ir/base:routine",
        "//ir/base:type",
        "//ir/registry:node",
        "@absl",
    ],
)

cc_library(
    name = "interner",
    hdrs = ["interner.h"],
    deps = [
        "//ir/base:short_lock",
        "@absl",
    ],
)

cc_library(
    name = "function",
    srcs = [
        "effects.cc",
        "function.cc",
        "print.cc",
        "verify.cc",
    ],
    hdrs = [
        "effects.h",
        "function.h",
        "print.h",
        "verify.h",
    ],
    implementation_deps = ["//ir/base:matrix_shape"],
    deps = [
        ":interner",
        ":program",
        ":use",
        "//ir/base:error",
        "//ir/base:op",
        "//ir/base:scalar",
        "//ir/registry:node",
        "@absl",
    ],
)

cc_library(
    name = "use",
    hdrs = ["use.h"],
)

cc_library(
    name = "procedure",
    hdrs = ["procedure.h"],
    deps = [":program"],
)
