"""Fills the type modules, such as `tracejit.llvm.ad`. A class is made when it is first named."""

import importlib
import sys
from typing import Any

from . import _core

# The classes of a type module that are not arrays: name -> (module, factory, class for the stubs).
# `factory(type_module, name)` is called once for each type module, and returns the class.
EXTRA_CLASSES: dict[str, tuple[str, str, str]] = {}
