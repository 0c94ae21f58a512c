package(default_visibility = ["//python:__subpackages__"])

cc_library(
    name = "custom",
    srcs = ["custom.cc"],
    hdrs = ["custom.h"],
    implementation_deps = [
        ":cycles",
        "//ad/rules:custom",
        "//array/core:array",
        "//array/core:gradient",
        "//ir/base:origin",
        "//ir/base:ref",
        "//python/ext:array_object",
        "//python/ext:gil",
        "//python/ext:pytree",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "custom_jvp",
    srcs = ["custom_jvp.cc"],
    hdrs = ["custom_jvp.h"],
    implementation_deps = [
        ":cycles",
        ":seeds",
        "//ad/rules:custom_jvp",
        "//ad/tape:ops",
        "//ad/tape:rule",
        "//array/core:array",
        "//array/core:gradient",
        "//ir/base:origin",
        "//ir/trace:builder",
        "//python/ext:frames",
        "//python/ext:gil",
        "//python/ext:pytree",
    ],
    deps = [
        "//python/ext:object",
        "@absl",
    ],
)

cc_library(
    name = "gradients",
    srcs = ["gradients.cc"],
    hdrs = ["gradients.h"],
    implementation_deps = [
        "//ad/tape:recording",
        "//array/core:array",
        "//array/core:gradient",
        "//ir/base:error",
        "//python/ext:array_object",
        "//python/ext:coerce",
        "//python/ext:frames",
    ],
    deps = [
        "//ad/sweep:gradient",
        "//python/ext:object",
        "//python/ext:pytree",
        "@absl",
    ],
)

cc_library(
    name = "members",
    srcs = ["members.cc"],
    hdrs = ["members.h"],
    implementation_deps = [
        "//ad/function:batch",
        "//array/core:array",
        "//array/core:layout",
        "//ir/base:error",
        "//ir/transform:member_graph",
        "//python/ext:array_object",
        "//python/ext:pytree",
    ],
    deps = [
        "//python/ext:object",
    ],
)

cc_library(
    name = "seeds",
    srcs = ["seeds.cc"],
    hdrs = ["seeds.h"],
    implementation_deps = [
        "//array/core:array",
        "//array/core:elementwise",
        "//array/core:gradient",
        "//ir/base:error",
        "//ir/trace:builder",
        "//python/ext:array_object",
        "//python/ext:coerce",
        "//python/ext:pytree",
    ],
    deps = [
        "//ad/tape",
        "//python/ext:object",
        "@absl",
    ],
)

cc_library(
    name = "transforms",
    srcs = ["transforms.cc"],
    hdrs = ["transforms.h"],
    implementation_deps = [
        ":seeds",
        "//ad/sweep:transform",
        "//array/core:array",
        "//array/core:gradient",
        "//ir/base:error",
        "//python/ext:array_object",
        "//python/ext:coerce",
        "//python/ext:pytree",
    ],
    deps = [
        "//python/ext:object",
        "@absl",
    ],
)

cc_library(
    name = "bind",
    srcs = ["bind.cc"],
    hdrs = ["bind.h"],
    implementation_deps = [
        ":custom",
        ":custom_jvp",
        ":gradients",
        ":members",
        ":transforms",
        "//ad/function:batch",
        "//ad/sweep:traversal",
        "//python/ext:casters",
        "//python/ext:frames",
        "//python/ext:function",
        "@absl",
    ],
    deps = ["//python/ext:object"],
)

cc_library(
    name = "cycles",
    srcs = ["cycles.cc"],
    hdrs = ["cycles.h"],
    deps = [
        "//ad/tape",
        "//ad/tape:references",
        "//array/core:array",
        "//python/ext:array_object",
        "//python/ext:gil",
        "//python/ext:object",
        "@absl",
    ],
)
