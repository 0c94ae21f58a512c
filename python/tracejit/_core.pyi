"""The compiled part of tracejit. Each section belongs to one binding file."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

# Array types

class ArrayBase:
    def __init__(self, *args: Any, **kwargs: Any) -> None: ...
