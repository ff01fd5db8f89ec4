"""Names the recordings' files."""

import ctypes
import os
from pathlib import Path

# Every name that this module gives, whole or in the making, as a pattern of ksh.
NAME_PATTERN = "?(.)?(rank+([0-9])-)pid+([0-9])@(-*.pickle?(.partial)|.trace)"
# The flag of <fnmatch.h> for such a pattern.
_FNM_EXTMATCH = 1 << 5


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
