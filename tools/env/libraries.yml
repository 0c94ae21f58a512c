# Libraries that only a few targets use, apart from the SDK so that a new release rebuilds only those.
name: tracejit-libraries
channels: [conda-forge]
dependencies:
  - eigen=5.0.1
  - embree=4.4.1
  # What Embree needs at run time, and the tool that makes private copies of the three for the wheel.
  - tbb=2023.1.0
  - libstdcxx=16.2.0
  - patchelf=0.19.2
