"""Acts on a library when the program imports it, and never imports one for it.

Python 3.5 must be able to read this, in order to be told that it is too old.
"""

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType


class _AfterImport:
    def __init__(self, name: str, callback: "Callable[[ModuleType], None]") -> None:
        self._name = name
        self._callback = callback
        self._is_searching = False

    def find_spec(self, name: str, *_: object) -> "ModuleSpec | None":
        if name != self._name or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        # Libraries ask whether another exists without importing it, so the hook stays until here.
        def execute_and_call(module: ModuleType) -> None:
            execute(module)
            if module.__name__ == name and self in sys.meta_path:
                sys.meta_path.remove(self)
                self._callback(module)

        spec.loader.exec_module = execute_and_call  # type: ignore[method-assign]
        return spec


def after_import(name: str, callback: "Callable[[ModuleType], None]") -> None:
    """Calls `callback` once the module has been executed, or now if it has been."""
    module = sys.modules.get(name)
    if module is not None:
        callback(module)
    else:
        sys.meta_path.insert(0, _AfterImport(name, callback))
