"""Functions that replay their launches instead of tracing again.

`containers` and `namespaces` open one Python object, and `kinds` picks the way for each class.
`inventory` turns all that a call can reach into a key and a list of arrays. It leaves out the
attributes that are not in the function's `usage`, and `witness` checks that against what a
recording really read. `recipe` repeats what the call did to these objects, and `function` ties them
to the recordings of the extension, which cover the arrays.
"""

from .explain import explain
from .function import freeze, reset

__all__ = ["explain", "freeze", "reset"]
