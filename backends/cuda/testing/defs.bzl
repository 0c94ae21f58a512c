"""Tests that run on the stand-in for NVIDIA's driver."""

def cuda_test(name, deps, data = [], library_path = [], **kwargs):
    """A cc_test with the CUDA harness. Run by hand, its binary uses the machine's own driver.

    Args:
      name: The test's name.
      deps: What it needs besides the harness.
      data: What it needs besides the stand-in.
      library_path: Folders in which to find more libraries.
      **kwargs: Passed on to cc_test.
    """
    native.cc_test(
        name = name,
        data = data + ["//tests/cuda_driver:libcuda.so.1"],
        env = {
            "LD_LIBRARY_PATH": ":".join(["tests/cuda_driver"] + library_path),
            "TRACEJIT_CACHE_DIR": "",
        },
        deps = deps + [
            "//backends/cuda/testing:harness",
            "@gtest",
        ],
        **kwargs
    )
