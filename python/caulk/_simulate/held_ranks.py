"""Holds a launcher's other ranks at their start, until rank 0 shows whether it needs them.

Under NCCL it does not, and they leave without having imported anything. To let them go is always
right and only costs time, so they go at any doubt.

Rank 0 gives its word in a file, which it keeps locked so that its end shows too.
"""

import contextlib
import fcntl
import os
import time
from pathlib import Path
from typing import BinaryIO

from . import process_tree

# What a rank starts inherits its variables, but is no rank.
_SEEN = "CAULK_RANK_SEEN"
_LEAVE, _RUN = b"L", b"R"

_SECONDS_PER_LOOK = 0.1
# A launcher starts its ranks together, so after this rank 0 is elsewhere or has ended.
_SECONDS_TO_APPEAR = 3
# Rank 0 may be waiting for the others, by a store or a file, if it uses less of a core than this
# for this long. Importing takes most of one.
_BUSY_SHARE = 0.05
_SECONDS_PER_SHARE = 3
# It may also wait by spinning. Few programs take this long to make their process group.
_LONGEST_HOLD = 120

_own_file: BinaryIO | None = None
_seconds_held = 0.0


def hold_other_ranks(folder: Path) -> None:
    """In a rank that is not needed, it does not return."""
    global _own_file, _seconds_held
    rank, ranks, port = (os.environ.get(name, "") for name in ("RANK", "WORLD_SIZE", "MASTER_PORT"))
    place = f"{rank}-{ranks}-{port}"
    if not all(map(str.isdecimal, (rank, ranks, port))) or os.environ.get(_SEEN) == place:
        return
    os.environ[_SEEN] = place
    path = folder / f"{os.getppid()}-{int(port)}.ranks"
    if int(rank) == 0:
        _own_file = _announce(path)
        return
    held_at = time.monotonic()
    if _word_of_first_rank(path) == _LEAVE:
        os._exit(0)
    _seconds_held = time.monotonic() - held_at


def tell_other_ranks(played_ranks: int | None) -> None:
    """Only the first word counts. They run unless rank 0 plays the launcher's whole job."""
    if _own_file is not None:
        is_whole_job = str(played_ranks) == os.environ.get("WORLD_SIZE")
        _own_file.write(_LEAVE if is_whole_job else _RUN)


def seconds_held() -> float:
    return _seconds_held


def _announce(path: Path) -> BinaryIO:
    partial = path.with_suffix(f".{os.getpid()}")
    file = partial.open("wb", buffering=0)
    fcntl.lockf(file, fcntl.LOCK_EX)
    file.write(b"%d\n" % os.getpid())
    partial.replace(path)
    return file


def _word_of_first_rank(path: Path) -> bytes:
    deadline = time.monotonic() + _SECONDS_TO_APPEAR
    while time.monotonic() < deadline:
        with contextlib.suppress(FileNotFoundError), path.open("rb", buffering=0) as file:
            # Otherwise it is an earlier job's.
            if _is_locked(file):
                return _wait_for_word(file, int(file.readline()))
        time.sleep(_SECONDS_PER_LOOK)
    return _RUN


def _wait_for_word(file: BinaryIO, first_rank: int) -> bytes:
    for _ in range(_LONGEST_HOLD // _SECONDS_PER_SHARE):
        earlier = process_tree.cpu_seconds_below(first_rank)
        for _ in range(round(_SECONDS_PER_SHARE / _SECONDS_PER_LOOK)):
            has_ended = not _is_locked(file)
            if (word := file.read(1)) or has_ended:
                return word or _RUN
            time.sleep(_SECONDS_PER_LOOK)
        if process_tree.cpu_seconds_below(first_rank) - earlier < _BUSY_SHARE * _SECONDS_PER_SHARE:
            break
    return file.read(1) or _RUN


def _is_locked(file: BinaryIO) -> bool:
    try:
        fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return True
    return False
