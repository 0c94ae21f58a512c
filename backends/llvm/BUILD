package(default_visibility = [
    "//backends/cpu:__subpackages__",
    "//backends/cuda:__subpackages__",
    "//bench:__pkg__",
])

# What compiled code depends on, for the keys of the disk cache.
filegroup(
    name = "code_sources",
    srcs = [
        "arithmetic.cc",
        "builder.cc",
        "builder.h",
        "compiler.cc",
        "emitter.cc",
        "emitter.h",
    ],
)

cc_library(
    name = "builder",
    srcs = ["builder.cc"],
    hdrs = ["builder.h"],
    deps = [
        "//ir/base:type",
        "@llvm",
    ],
)

cc_library(
    name = "arithmetic",
    srcs = ["arithmetic.cc"],
    hdrs = ["arithmetic.h"],
    deps = [
        ":builder",
        "//ir/base:error",
        "//ir/base:op",
    ],
)

cc_library(
    name = "emitter",
    srcs = ["emitter.cc"],
    hdrs = ["emitter.h"],
    implementation_deps = [
        ":reserve",
    ],
    deps = [
        ":arithmetic",
        ":builder",
        "//ir/kernel",
    ],
)

cc_library(
    name = "fork_guard",
    srcs = ["fork_guard.cc"],
    hdrs = ["fork_guard.h"],
)

cc_library(
    name = "reserve",
    srcs = ["reserve.cc"],
    hdrs = ["reserve.h"],
    linkopts = ["-Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=aligned_alloc,--wrap=posix_memalign,--wrap=free"],
    alwayslink = True,
)

cc_library(
    name = "compiler",
    srcs = ["compiler.cc"],
    hdrs = ["compiler.h"],
    implementation_deps = [
        ":fork_guard",
        ":reserve",
        "//ir/base:error",
        "@llvm",
    ],
)

cc_library(
    name = "linker",
    srcs = ["linker.cc"],
    hdrs = ["linker.h"],
    implementation_deps = [
        ":compiler",
        ":fork_guard",
        ":perf_map",
        ":reserve",
        "//ir/base:error",
        "@llvm",
    ],
)

cc_test(
    name = "compiler_test",
    srcs = ["compiler_test.cc"],
    deps = [
        ":builder",
        ":compiler",
        ":linker",
        "//ir/base:error",
        "@gtest",
    ],
)

cc_library(
    name = "perf_map",
    srcs = ["perf_map.cc"],
    hdrs = ["perf_map.h"],
    implementation_deps = [
        "@absl",
        "@llvm",
    ],
)
