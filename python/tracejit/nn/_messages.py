"""Names layers in messages."""

import re

from .._errors import message_of

_LAYER = "tracejit.nn: layer "
_PATH = re.compile(r"layers\.\d")


def layer_name(layer: object) -> str:
    """Returns how a message about a layer starts."""
    return _LAYER + " ".join(repr(layer).split())


def place_layer(error: Exception, layer: object, step: str) -> None:
    """Tells in the message of `error` that it comes from `layer`, which is at `step`."""
    message = message_of(error)
    if message.startswith(_LAYER):
        rest = message.removeprefix(_LAYER)
        error.args = (f"{_LAYER}{step}{'.' if _PATH.match(rest) else ', '}{rest}",)
    else:
        error.add_note(f"{_LAYER}{step}, {type(layer).__name__}, raised this.")
