"""Picks from all that a run did to the files what its user would have noticed."""

import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from .shadow import Change


def changes_worth_telling(changes: Sequence[Change]) -> dict[str, list[str]]:
    """Names by kind, gravest first. A folder stands for all that is in it."""
    noticed = [each for each in changes if not _is_scratch(each)]
    paths = {each.path for each in noticed}
    outermost = [each for each in noticed if paths.isdisjoint(each.path.parents)]
    return {
        kind: [_name_of(each.path) for each in outermost if each.kind == kind]
        for kind in ("removed", "changed", "made")
    }


def _is_scratch(change: Change) -> bool:
    """Bytecode, and what is new in a temporary or hidden folder outside the working one."""
    if "__pycache__" in change.path.parts:
        return True
    if change.kind != "made" or change.path.is_relative_to(Path.cwd()):
        return False
    folders = (tempfile.gettempdir(), "/tmp", "/var/tmp", "/dev/shm")
    is_temporary = any(change.path.is_relative_to(Path(each).resolve()) for each in folders)
    return is_temporary or any(part.startswith(".") for part in change.path.parts)


def _name_of(path: Path) -> str:
    name = os.path.relpath(path) if path.is_relative_to(Path.cwd()) else str(path)
    return name if name.isprintable() else ascii(name)
