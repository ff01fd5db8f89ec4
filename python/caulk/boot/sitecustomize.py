"""`caulk run` puts this folder on PYTHONPATH, so every Python process below it starts here.

It waits for the program to import PyTorch, so that settings made before that import still count.
"""

from __future__ import annotations

import importlib
import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType

_HERE = os.path.dirname(os.path.abspath(__file__))


def _start_caulk() -> None:
    # The program's Python need not be the one that Caulk is installed in.
    if "caulk" not in sys.modules:
        spec = importlib.machinery.PathFinder.find_spec(
            "caulk", [os.path.dirname(os.path.dirname(_HERE))]
        )
        assert spec is not None and spec.loader is not None
        sys.modules["caulk"] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules["caulk"])
    importlib.import_module("caulk._run").start()


class _AfterTorch:
    def __init__(self) -> None:
        self._is_searching = False

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        if name != "torch" or self._is_searching:
            return None
        self._is_searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._is_searching = False
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        # Libraries ask whether PyTorch exists without importing it, so the hook stays until here.
        def execute_and_start(module: ModuleType) -> None:
            execute(module)
            if self in sys.meta_path:
                sys.meta_path.remove(self)
                _start_caulk()

        spec.loader.exec_module = execute_and_start  # type: ignore[method-assign]
        return spec


def _run_the_one_this_hides() -> None:
    rest = [each for each in sys.path if os.path.abspath(each) != _HERE]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", rest)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


if "CAULK_RUN_ALLOCATOR" in os.environ:
    sys.meta_path.insert(0, _AfterTorch())
_run_the_one_this_hides()
