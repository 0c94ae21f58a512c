# An interpreter for `./dev wheel --all` to build for.
name: tracejit-python3.12
channels: [conda-forge]
dependencies:
  - python=3.12
