"""Writes each snapshot whole or not at all."""

import functools
import os
import pickle
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

Snapshot = dict[str, Any]

# The newest that memory_viz reads.
_PICKLE_PROTOCOL = 4
# Nobody asks for a snapshot, and it quotes source files that others may have no right to read.
_OWNER_ONLY = 0o600


@dataclass(frozen=True)
class Taken:
    """A snapshot with no notes yet, and none of the program's private texts."""

    snapshot: Snapshot
    # By GPU, the notes on its history.
    histories: dict[int, dict[str, Any]]
    # Set if the events are not in `snapshot`. It adds them to a file that has its pickle.
    append_events: Callable[[BinaryIO], None] | None = None


def write(taken: Taken, path: Path) -> None:
    partial = path.with_name(f".{path.name}.partial")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        # One that is left over would keep its mode.
        partial.unlink(missing_ok=True)
        with open(partial, "xb", opener=functools.partial(os.open, mode=_OWNER_ONLY)) as file:
            pickle.dump(taken.snapshot, file, protocol=_PICKLE_PROTOCOL)
            if taken.append_events:
                taken.append_events(file)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


class _PlainData(pickle.Unpickler):
    """Others may be able to write to the folder, and a snapshot has no classes."""

    def find_class(self, module: str, name: str) -> Any:
        raise pickle.UnpicklingError(f"it refers to {module}.{name}")


def for_rewriting(taken: Taken, path: Path) -> Callable[[], Taken | None]:
    """Keeps what was written there. Events that are Python's objects take too much memory."""
    if taken.append_events:
        return lambda: taken
    return functools.partial(read_back, path, taken.histories)


def read_back(path: Path, histories: dict[int, dict[str, Any]]) -> Taken | None:
    try:
        with path.open("rb") as file:
            return Taken(_PlainData(file).load(), histories)
    except (OSError, EOFError, pickle.UnpicklingError):
        return None
