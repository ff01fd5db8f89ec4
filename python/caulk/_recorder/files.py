"""Names the recordings' files, and writes each snapshot whole or not at all."""

import ctypes
import functools
import os
import pickle
from pathlib import Path
from typing import Any

Snapshot = dict[str, Any]

# Every name that this module gives, whole or in the making, as a pattern of ksh.
NAME_PATTERN = "?(.)?(rank+([0-9])-)pid+([0-9])@(-*.pickle?(.partial)|.trace)"
# The flag of <fnmatch.h> for such a pattern.
_FNM_EXTMATCH = 1 << 5
# The newest that memory_viz reads.
_PICKLE_PROTOCOL = 4
# Nobody asks for a snapshot, and it quotes source files that others may have no right to read.
_OWNER_ONLY = 0o600


def _file_stem() -> str:
    """Tells apart the processes of one job, and the runs of one rank."""
    rank = os.environ.get("RANK", "")
    return f"rank{rank}-pid{os.getpid()}" if rank.isdigit() else f"pid{os.getpid()}"


def path_for(folder: Path, reason: str) -> Path:
    return folder / f"{_file_stem()}-{reason}.pickle"


def trace_path(folder: Path) -> Path:
    return folder / f"{_file_stem()}.trace"


def is_recording(name: str) -> bool:
    return not ctypes.CDLL(None).fnmatch(NAME_PATTERN.encode(), os.fsencode(name), _FNM_EXTMATCH)


def newest(folder: Path, pid: int, reason: str) -> Path | None:
    """Of a process's snapshots whose reason ends with that one, as "fatal-oom" does with "oom"."""
    paths = folder.glob(f"*pid{pid}-*{reason}.pickle")
    return max(paths, key=lambda path: path.stat().st_mtime_ns, default=None)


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
