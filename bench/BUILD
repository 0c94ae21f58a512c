cc_binary(
    name = "interpreter_bench",
    srcs = ["interpreter_bench.cc"],
    deps = [
        "//backends/cpu/interpreter",
        "//backends/cpu/testing:sketch",
        "//ir/base:scalar",
        "@benchmark",
    ],
)

cc_binary(
    name = "codegen_bench",
    srcs = ["codegen_bench.cc"],
    deps = [
        "//backends/cpu/compiler:compiled_kernel",
        "//backends/cpu/testing:sample_kernels",
        "//backends/disk_cache",
        "@benchmark",
    ],
)

cc_binary(
    name = "launch_bench",
    srcs = ["launch_bench.cc"],
    deps = [
        "//backends/cpu:cpu_executable",
        "//backends/cpu/memory:allocator",
        "//backends/cpu/testing:sample_kernels",
        "@benchmark",
    ],
)

cc_binary(
    name = "routines_bench",
    srcs = ["routines_bench.cc"],
    deps = [
        "//backends/cpu/memory:allocator",
        "//backends/cpu/routines",
        "//backends/cpu/threads:thread_pool",
        "@benchmark",
    ],
)

cc_binary(
    name = "dlpack_bench",
    srcs = ["dlpack_bench.cc"],
    deps = [
        "//ad/tape:ops",
        "//interop/call",
        "//interop/dlpack:export",
        "//interop/dlpack:import",
        "//interop/dlpack:test_producer",
        "//ir/base:flags",
        "@benchmark",
    ],
)

cc_binary(
    name = "graph_bench",
    srcs = ["graph_bench.cc"],
    deps = [
        "//ad/sweep:gradient",
        "//ad/tape:ops",
        "//backends/runtime:eval",
        "//backends/runtime:transfer",
        "//ir/registry:graph",
        "//ir/schedule",
        "//ir/schedule:capture",
        "@benchmark",
    ],
)

cc_binary(
    name = "ptx_bench",
    srcs = ["ptx_bench.cc"],
    deps = [
        "//backends/cpu/testing:sample_kernels",
        "//backends/cuda/codegen:kernel_code",
        "//backends/cuda/codegen:ptx",
        "@benchmark",
    ],
)

cc_binary(
    name = "scatter_bench",
    srcs = ["scatter_bench.cc"],
    deps = [
        "//backends/cpu/memory:allocator",
        "//backends/cpu/scatter:atomic_target",
        "//backends/cpu/scatter:binned_target",
        "//backends/cpu/scatter:ordered_target",
        "//backends/cpu/scatter:term_loops",
        "@benchmark",
    ],
)

cc_binary(
    name = "api_bench",
    srcs = ["api_bench.cc"],
    deps = [
        "//api:tracejit",
        "@benchmark",
    ],
)
