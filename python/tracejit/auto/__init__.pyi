# Written by tools/generate_stubs.py. Do not edit.
# fmt: off
# ruff: noqa

from tracejit.llvm import *
