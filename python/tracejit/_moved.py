"""Keeps old pickles loading. They name a class or function by the module that defined it then."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# The modules of version 0.1.0, and where their contents are now.
_MOVED = {
    "_branches": "_control.branches",
    "_check_grads": "_autodiff.check_grads",
    "_closeness": "_debug.closeness",
    "_color": "_algebra.color",
    "_constants": "_algebra.constants",
    "_creation": "_arrays.creation",
    "_custom": "_autodiff.custom",
    "_event": "_execution.event",
    "_format": "_debug.format",
    "_geometry": "_algebra.geometry",
    "_gradients": "_autodiff.gradients",
    "_inspection": "_debug.inspection",
    "_iterables": "_tensors.iterables",
    "_local": "_control.local",
    "_loops": "_control.loops",
    "_math": "_algebra.math",
    "_memory": "_tensors.memory",
    "_modes": "_control.modes",
    "_pcg32": "_sampling.pcg32",
    "_philox": "_sampling.philox",
    "_pickling": "_arrays.pickling",
    "_printing": "_debug.printing",
    "_runtime": "_execution.runtime",
    "_shapes": "_tensors.shapes",
    "_stateful": "_arrays.stateful",
    "_statistics": "_tensors.statistics",
    "_texture": "_sampling.texture",
    "_traits": "_arrays.traits",
    "_transforms": "_autodiff.transforms",
    "_trees": "_control.trees",
    "_tuning": "_execution.tuning",
}


class _Importer:
    """Makes a stand-in for a moved module when it is first imported."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package, _, module = name.partition(".")
        if package != __package__ or module not in _MOVED:
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Asks for an ordinary, empty module."""

    def exec_module(self, module: ModuleType) -> None:
        package, _, old_name = module.__name__.partition(".")
        # Public names are found wherever they are defined today.
        for source in (package, f"{package}.{_MOVED[old_name]}"):
            contents = vars(importlib.import_module(source))
            vars(module).update({k: v for k, v in contents.items() if not k.startswith("__")})


sys.meta_path.append(_Importer())
