# An interpreter for `./dev wheel --all` to build for.
name: tracejit-python3.14
channels: [conda-forge]
dependencies:
  - python=3.14
