"""Functions that replay their launches instead of tracing again.

`kinds` opens one Python object, `inventory` turns all that a call can reach into a key and a list
of arrays, `recipe` repeats what the call did to these objects, and `function` ties them to the
recordings of the extension, which cover the arrays.
"""

from .explain import explain
from .function import freeze, reset

__all__ = ["explain", "freeze", "reset"]
