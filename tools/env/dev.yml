# Bazel, the linters, and the interpreter that runs the Python tests.
name: tracejit-dev
channels: [conda-forge]
dependencies:
  - bazel=7.7.1
  - buildifier=8.5.1
  - clang-format=22.1.0
  - clang-tools=22.1.0
  - clang-22=22.1.0  # Only for the built-in headers, which clang-tools lacks.
  - ruff=0.16.9
  - mypy=2.3.0
  - python=3.11
  - numpy=2.4.6
  - pytest=9.1.1
  - pytorch-cpu=2.10.0
  - jax=0.10.2
  - jaxlib=0.10.2=cpu*
  - pip
  - pillow
  - matplotlib-base
  - tqdm
  - scipy
