# The Python tests against Bazel's own outputs. Manual, because `./dev test` runs pytest itself, to
# show its progress and take its options.
sh_test(
    name = "python",
    size = "large",
    srcs = ["@python//:python.sh"],
    args = [
        "-m pytest -q -p no:cacheprovider",
        "tests",
    ],
    data = glob([
        "**/*.py",
        "fixtures/*",
    ]) + ["//python:package"],
    env = {
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONPATH": "python",
    },
    tags = ["manual"],
)

# The comparisons with Dr.Jit, which `./dev bazel` installs and puts on the path for this target.
sh_test(
    name = "differential_test",
    size = "large",
    srcs = ["@python//:python.sh"],
    args = [
        "-m pytest -q -p no:cacheprovider -o pythonpath=python",
        "tests/differential",
    ],
    data = glob(["**/*.py"]) + ["//python:package"],
    env = {"PYTHONDONTWRITEBYTECODE": "1"},
    env_inherit = [
        "DRJIT_LIBLLVM_PATH",
        "PYTHONPATH",
    ],
    tags = ["manual"],
)
