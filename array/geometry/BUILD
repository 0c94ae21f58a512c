load("//backends/cpu/simd:defs.bzl", "cc_simd_library")

package(default_visibility = [
    "//bench:__subpackages__",
    "//capi:__pkg__",
    "//python:__subpackages__",
])

# embree.cc opens these from beside its binary. ./dev and the wheel put them into the package.
genrule(
    name = "private_libraries",
    srcs = [
        ":libembree_memory.so",
        "@embree//:libembree4.so.4",
        "@embree//:libstdc++.so.6",
        "@embree//:libtbb.so.12",
    ],
    outs = [
        "_embree/libtracejit_embree4.so",
        "_embree/libtracejit_embree_memory.so",
        "_embree/libtracejit_stdc++.so",
        "_embree/libtracejit_tbb.so",
    ],
    cmd = "$(location make_private.sh) $(NM) $(STRIP) $(location @embree//:patchelf) $(RULEDIR)/_embree $(SRCS)",
    toolchains = ["@bazel_tools//tools/cpp:current_cc_toolchain"],
    tools = [
        "make_private.sh",
        "@embree//:patchelf",
    ],
)

cc_binary(
    name = "libembree_memory.so",
    srcs = [
        "embree_memory.cc",
        "embree_memory.h",
    ],
    linkopts = ["-Wl,--exclude-libs=ALL"],
    linkshared = True,
    deps = ["@cc//:static_runtime"],
)

cc_library(
    name = "bvh_walk",
    srcs = ["bvh_walk.cc"],
    hdrs = ["bvh_walk.h"],
    implementation_deps = [
        ":wide_bvh",
        "//ad/rules:memory",
        "//ad/tape:ops",
        "//ir/base:flags",
    ],
    deps = [
        ":search",
        ":traced_mesh",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "embree",
    srcs = ["embree.cc"],
    hdrs = ["embree.h"],
    implementation_deps = [
        "//backends/cpu:cpu_backend",
        "//ir/base:error",
    ],
    linkopts = ["-ldl"],
    deps = ["@embree"],
)

cc_library(
    name = "embree_search",
    srcs = ["embree_search.cc"],
    hdrs = ["embree_search.h"],
    implementation_deps = [
        "//ad/tape:ops",
        "//ir/base:error",
        "//ir/trace:builder",
        "//ir/trace:external",
    ],
    deps = [
        ":scene",
        ":search",
        "//ir/registry:graph",
    ],
)

cc_library(
    name = "free_space",
    srcs = ["free_space.cc"],
    hdrs = ["free_space.h"],
    deps = [
        ":host_mesh",
        ":quads",
        ":ray_packet",
    ],
)

cc_library(
    name = "grid",
    srcs = ["grid.cc"],
    hdrs = ["grid.h"],
    implementation_deps = [
        ":traced_mesh",
        "//ad/function:access",
        "//ad/tape:ops",
        "//ir/base:error",
        "//ir/base:flags",
        "//ir/base:routine",
        "//ir/base:scalar",
        "//ir/registry:graph",
        "//ir/trace:builder",
        "//ir/trace:memory",
    ],
    deps = [
        "//ad/tape",
        "//array/core:array",
        "@absl",
    ],
)

cc_library(
    name = "host_mesh",
    srcs = ["host_mesh.cc"],
    hdrs = ["host_mesh.h"],
    deps = [":triangle"],
)

cc_library(
    name = "mesh",
    srcs = ["mesh.cc"],
    hdrs = ["mesh.h"],
    implementation_deps = [
        ":bvh_walk",
        ":embree_search",
        ":host_mesh",
        "//ad/function:access",
        "//ad/rules:length",
        "//ad/tape:ops",
        "//ir/base:trace_state",
        "//ir/trace:memory",
    ],
    deps = [
        ":mesh_tables",
        ":search",
        ":traced_mesh",
        ":triangle",
        "//ad/tape",
        "//array/core:array",
    ],
)

cc_library(
    name = "mesh_tables",
    srcs = ["mesh_tables.cc"],
    hdrs = ["mesh_tables.h"],
    implementation_deps = [
        ":embree_search",
        ":host_mesh",
        ":scene",
        ":wide_bvh",
        "//ad/function:region",
        "//array/core:convert",
        "//array/core:layout",
        "//backends/runtime:host",
        "//backends/runtime:transfer",
        "//ir/base:error",
        "//ir/trace:builder",
    ],
    deps = ["//array/core:array"],
)

cc_library(
    name = "quads",
    srcs = ["quads.cc"],
    hdrs = ["quads.h"],
    deps = [":host_mesh"],
)

cc_library(
    name = "ray_batch",
    srcs = ["ray_batch.cc"],
    hdrs = ["ray_batch.h"],
    implementation_deps = ["//backends/cpu/simd:instruction_set"],
    deps = [
        ":ray_packet",
        "//ir/base:external",
    ],
)

cc_simd_library(
    name = "ray_packet",
    srcs = ["ray_packet.cc"],
    hdrs = ["ray_packet.h"],
    deps = ["@embree"],
)

cc_library(
    name = "scene",
    srcs = ["scene.cc"],
    hdrs = ["scene.h"],
    implementation_deps = [":ray_batch"],
    deps = [
        ":embree",
        ":free_space",
        ":host_mesh",
        ":quads",
        "//ir/base:external",
    ],
)

cc_library(
    name = "search",
    hdrs = ["search.h"],
    deps = [
        ":triangle",
        "//ad/tape",
    ],
)

cc_library(
    name = "traced_mesh",
    srcs = ["traced_mesh.cc"],
    hdrs = ["traced_mesh.h"],
    implementation_deps = [
        "//ir/trace:builder",
        "//ir/trace:copy_body",
        "//ir/trace:memory",
    ],
    deps = [
        ":triangle",
        "//ad/tape",
        "//ir/registry:graph",
        "@absl",
    ],
)

cc_library(
    name = "triangle",
    hdrs = ["triangle.h"],
    deps = [
        "//ad/tape",
        "//ad/tape:ops",
    ],
)

cc_library(
    name = "wide_bvh",
    srcs = ["wide_bvh.cc"],
    hdrs = ["wide_bvh.h"],
    implementation_deps = [
        ":embree",
        "//ir/base:error",
    ],
    deps = [
        ":host_mesh",
        "@absl",
    ],
)

cc_test(
    name = "embree_memory_test",
    size = "small",
    srcs = [
        "embree_memory.cc",
        "embree_memory.h",
        "embree_memory_test.cc",
    ],
    deps = ["@gtest"],
)

cc_test(
    name = "free_space_test",
    size = "small",
    srcs = ["free_space_test.cc"],
    deps = [
        ":free_space",
        ":ray_packet",
        "//backends/cpu/simd:instruction_set",
        "@gtest",
    ],
)

cc_test(
    name = "mesh_test",
    size = "small",
    srcs = ["mesh_test.cc"],
    data = [":private_libraries"],
    deps = [
        ":mesh",
        ":mesh_tables",
        "//ad/tape:ops",
        "//array/core:testing",
        "//backends/runtime:transfer",
        "//ir/trace:builder",
        "//ir/trace:memory",
        "@gtest",
    ],
)

cc_test(
    name = "quads_test",
    size = "small",
    srcs = ["quads_test.cc"],
    deps = [
        ":quads",
        "@gtest",
    ],
)
