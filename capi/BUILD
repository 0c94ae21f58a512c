# The C interface under the public headers. See docs/architecture.md.

package(default_visibility = [
    "//python:__subpackages__",
    "//tests:__subpackages__",
])

cc_library(
    name = "subjects",
    hdrs = ["subjects.h"],
)

cc_library(
    name = "algebra",
    srcs = ["algebra.cc"],
    deps = [
        ":subjects",
        ":table",
        "//ad/tape:ops",
        "//array/algebra:arithmetic",
        "//array/algebra:formulas",
        "//array/algebra:geometry",
        "//array/algebra:rotation",
        "//array/algebra:term",
        "//array/core:convert",
        "//array/core:elementwise",
        "//array/linalg:functions",
        "//array/tensor:norm",
        "//array/tensor:reduce",
        "//ir/base:op",
    ],
)

cc_library(
    name = "arrays",
    srcs = ["arrays.cc"],
    deps = [
        ":subjects",
        ":table",
        "//ad/function:region",
        "//ad/tape:ops",
        "//array/core:array",
        "//array/core:convert",
        "//array/core:create",
        "//array/core:layout",
        "//array/core:text",
        "//backends/runtime:transfer",
        "//ir/base:error",
        "//ir/base:scalar",
        "//ir/registry:graph",
        "//ir/trace:builder",
    ],
)

cc_library(
    name = "autodiff",
    srcs = ["autodiff.cc"],
    deps = [
        ":callbacks",
        ":subjects",
        ":table",
        "//ad/rules:custom_jvp",
        "//ad/sweep:gradient",
        "//ad/sweep:gradient_flags",
        "//ad/sweep:transform",
        "//ad/tape:recording",
        "//array/core:gradient",
        "//ir/base:error",
        "//ir/trace:builder",
        "@absl",
    ],
)

cc_library(
    name = "callbacks",
    srcs = ["callbacks.cc"],
    hdrs = ["callbacks.h"],
    implementation_deps = [
        ":releases",
        ":table",
    ],
    deps = [
        ":values",
        "//api:c_api",
    ],
)

cc_library(
    name = "control",
    srcs = ["control.cc"],
    deps = [
        ":callbacks",
        ":releases",
        ":subjects",
        ":table",
        "//ad/tape:ops",
        "//array/control:branches",
        "//array/control:loops",
        "//array/control:scan",
        "//ir/base:error",
        "@absl",
    ],
)

cc_library(
    name = "entry_points",
    srcs = ["entry_points.cc"],
    deps = [
        ":algebra",
        ":arrays",
        ":autodiff",
        ":callbacks",
        ":control",
        ":geometry",
        ":memory",
        ":releases",
        ":runtime",
        ":sampling",
        ":subjects",
        ":table",
        ":tensors",
        ":values",
        "//ad/function:region",
        "//api:c_api",
        "//ir/base:error",
        "@absl",
    ],
    alwayslink = True,
)

cc_library(
    name = "geometry",
    srcs = ["geometry.cc"],
    deps = [
        ":subjects",
        ":table",
        "//array/geometry:mesh",
        "//array/geometry:mesh_tables",
    ],
)

cc_library(
    name = "memory",
    srcs = ["memory.cc"],
    deps = [
        ":subjects",
        ":table",
        "//ad/function:access",
        "//array/core:create",
        "//array/tensor:access",
        "//ir/base:error",
        "//ir/trace:builder",
    ],
)

cc_library(
    name = "releases",
    srcs = ["releases.cc"],
    hdrs = ["releases.h"],
    implementation_deps = ["//ir/base:error"],
    deps = [
        "//ad/function:region",
        "//array/core:array",
        "@absl",
    ],
)

cc_library(
    name = "runtime",
    srcs = ["runtime.cc"],
    deps = [
        ":subjects",
        ":table",
        "//ad/tape:vars_of",
        "//array/core:layout",
        "//backends:registry",
        "//backends/cpu:cpu_backend",
        "//backends/runtime:eval",
        "//ir/base:error",
        "//ir/base:trace_state",
    ],
)

cc_library(
    name = "sampling",
    srcs = ["sampling.cc"],
    deps = [
        ":subjects",
        ":table",
        "//array/random:pcg32",
        "//array/random:philox",
        "//array/texture",
        "//ir/base:error",
    ],
)

cc_library(
    name = "table",
    srcs = ["table.cc"],
    hdrs = ["table.h"],
    implementation_deps = [],
    deps = [
        ":values",
        "//api:c_api",
        "@absl",
    ],
)

cc_library(
    name = "tensors",
    srcs = ["tensors.cc"],
    deps = [
        ":subjects",
        ":table",
        "//array/tensor:assemble",
        "//array/tensor:einsum",
        "//array/tensor:index",
        "//array/tensor:matmul",
        "//array/tensor:reduce",
        "//array/tensor:reshape",
        "//array/tensor:scan",
        "//array/tensor:softmax",
        "//array/tensor:sort",
        "//array/tensor:view",
        "//ir/base:error",
    ],
)

cc_library(
    name = "values",
    srcs = ["values.cc"],
    hdrs = ["values.h"],
    implementation_deps = [
        "//array/core:convert",
        "//ir/base:error",
        "//ir/base:scalar",
        "//ir/trace:builder",
    ],
    deps = [
        "//ad/tape",
        "//api:c_api",
        "//array/core:array",
        "//array/core:array_type",
        "@absl",
    ],
)
