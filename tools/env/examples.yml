# For `./dev wheel --check`, which builds examples/cpp with these where the system lacks its own.
name: tracejit-examples
channels: [conda-forge]
dependencies:
  - cmake
  - ninja
  - gxx=12
  - clangxx=17
