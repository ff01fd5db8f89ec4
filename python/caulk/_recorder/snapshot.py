"""Writes each snapshot whole or not at all."""

import functools
import os
import pickle
from pathlib import Path
from typing import Any

Snapshot = dict[str, Any]

# The newest that memory_viz reads.
_PICKLE_PROTOCOL = 4
# Nobody asks for a snapshot, and it quotes source files that others may have no right to read.
_OWNER_ONLY = 0o600


def write(snapshot: Snapshot, path: Path) -> None:
    partial = path.with_name(f".{path.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        # One that is left over would keep its mode.
        partial.unlink(missing_ok=True)
        with open(partial, "xb", opener=functools.partial(os.open, mode=_OWNER_ONLY)) as file:
            pickle.dump(snapshot, file, protocol=_PICKLE_PROTOCOL)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class _PlainData(pickle.Unpickler):
    """Others may be able to write to the folder, and a snapshot has no classes."""

    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError(f"it refers to {module}.{name}")


def read_back(path: Path) -> Snapshot | None:
    try:
        with path.open("rb") as file:
            snapshot: Snapshot = _PlainData(file).load()
    except (OSError, EOFError, pickle.UnpicklingError):
        return None
    return snapshot
