"""PyTorch is imported first, since Dr.Jit loads a C++ library that may be too old for it."""

import torch  # noqa: F401
