"""Spares a simulation the weights, whose values no kernel would read.

A hollow file says what tensors it has, and has holes for them. It is made from the `headers` of a
file on the `hub`, or as `checkpoints` from a config for the `loaders`, and `notes` tell the
launcher of it. On the `host`, large weights are left as `pages` that were never touched.
"""

from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import NoReturn

from .hub import HubFiles
from .loaders import Loaders
from .notes import hollow_files, hollow_models

__all__ = ["hollow_files", "hollow_models", "leave_hollow", "spare_the_host"]


def leave_hollow(folder: Path, refuse: Callable[[str], NoReturn]) -> None:
    """In a program that runs in the shadow."""
    HubFiles(folder).watch()
    Loaders(folder, refuse).watch()


def spare_the_host(torch: ModuleType) -> None:
    # Kernels can be replaced from PyTorch 2.9 on.
    if hasattr(torch.library, "get_kernel"):
        from .host import HostWeights

        HostWeights().watch()
