"""The decorator that gives Python's own `while` and `if` to arrays.

It rewrites a function's source in four passes: `chains` flattens long chains of `elif`, `jumps`
turns `break` and `continue` into flags, `liveness` finds the variables that matter after each
statement, and `outline` moves bodies into functions, which it hands to `runtime`.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, overload

from .._control.modes import Mode

__all__ = ["hint", "syntax"]

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


def hint(
    arg: T,
    /,
    *,
    mode: Mode = None,
    max_iterations: int | None = None,
    label: str | None = None,
    include: Sequence[object] | None = None,
    exclude: Sequence[object] | None = None,
    strict: bool = True,
    compress: bool | None = None,
) -> T:
    """Returns `arg`. Around the condition of a statement under `syntax`, it gives that options.

    `include` and `exclude` list local variables to add to the statement's state, or to leave out of
    it. With `mode="scalar"` the statement stays plain Python. The other options are those of
    `while_loop` and `if_stmt`.
    """
    return arg


@overload
def syntax(
    f: F, *, recursive: bool = False, print_ast: bool = False, print_code: bool = False
) -> F: ...
@overload
def syntax(
    f: None = None, *, recursive: bool = False, print_ast: bool = False, print_code: bool = False
) -> Callable[[F], F]: ...
def syntax(
    f: Any = None, *, recursive: bool = False, print_ast: bool = False, print_code: bool = False
) -> Any:
    """Decorates a function so that its `while` and `if` statements accept arrays as conditions.

    Such a statement becomes a `while_loop` or an `if_stmt` whose state is the local variables that
    it uses. `break` and `continue` work lane by lane, in `for` loops too. A statement whose
    condition is no array behaves as in plain Python, and only such a one may contain `return`.

    Args:
        f: A function whose source can be read.
        recursive: Whether to rewrite the functions defined inside it too.
        print_ast: Whether to print its syntax tree before and after.
        print_code: Whether to print its source before and after.
    """
    if f is None:
        return functools.partial(
            syntax, recursive=recursive, print_ast=print_ast, print_code=print_code
        )
    from .rewrite import rewrite_function  # Keeps `ast` and `inspect` out of `import tracejit`.

    return rewrite_function(f, recursive, print_ast, print_code)
