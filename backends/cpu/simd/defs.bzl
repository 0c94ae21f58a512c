"""Compiles vector loops once for each level of instruction_set.h."""

# Vectorises the loops that are marked `#pragma omp simd`, and unrolls the short ones.
VECTOR_COPTS = ["-fopenmp-simd", "-fno-trapping-math", "-fpeel-loops", "-ftree-slp-vectorize"]

_LEVELS = {
    "avx2": ["-march=x86-64-v3"],
    "avx512": ["-march=x86-64-v4", "-mprefer-vector-width=512"],
    "baseline": ["-march=x86-64"],
}

def cc_simd_library(name, srcs, hdrs, deps):
    """A library that holds three copies of `srcs`. See vector.h for the rules that they follow.

    Args:
      name: The library's name.
      srcs: Sources that include vector.h.
      hdrs: The library's headers.
      deps: What the sources and the headers need.
    """
    for level, flags in _LEVELS.items():
        native.cc_library(
            name = name + "_" + level,
            srcs = srcs + hdrs,
            copts = flags + VECTOR_COPTS + ["-fno-strict-aliasing"],
            linkstatic = True,
            visibility = ["//visibility:private"],
            deps = deps + ["//backends/cpu/simd:vector"],
        )
    native.cc_library(
        name = name,
        hdrs = hdrs,
        deps = deps + [name + "_" + level for level in _LEVELS],
    )
