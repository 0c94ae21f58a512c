"""The listing of a launch in the history, which is made when it is first read."""

import io
from collections.abc import Callable
from typing import Any

# The methods of StringIO that depend on the text or on the position in it.
_NEED_TEXT = frozenset(
    ("__getstate__", "newlines", "readline", "readlines", "seek", "tell", "truncate", "write")
)


class Listing(io.StringIO):
    """A StringIO that asks `source` for its text. Launches of one kernel share that.

    It takes a copy of its own only for more than reading all of the text at once.
    """

    def __init__(self, source: Callable[[], str]) -> None:
        super().__init__()
        self._source: Callable[[], str] | None = source
        self._is_read = False

    def _fill(self) -> None:
        if self._source is not None and not self.closed:
            io.StringIO.write(self, self._source())
            io.StringIO.seek(self, 0, io.SEEK_END if self._is_read else io.SEEK_SET)
            self._source = None

    # Iteration and `writelines` come through here too, since they look up these methods.
    def __getattribute__(self, name: str) -> Any:
        if name in _NEED_TEXT:
            self._fill()
        return super().__getattribute__(name)

    def getvalue(self) -> str:
        """Returns all of the text."""
        return super().getvalue() if self._source is None or self.closed else self._source()

    def read(self, size: int | None = -1, /) -> str:
        """Reads that many characters, or all that are left."""
        if self._source is not None and not self.closed and size in (-1, None):
            text = "" if self._is_read else self._source()
            self._is_read = True
            return text
        self._fill()
        return super().read(size)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        if self._source is not None and not self._is_read:
            return io.StringIO, (self.getvalue(),)
        state: Any = self.__getstate__()
        return io.StringIO, (), (*state[:3], None)
