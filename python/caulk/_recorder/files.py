"""Names the recordings' files, so that no process writes over another's."""

import contextlib
import ctypes
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from .._base.settings import Settings
from . import identity
from .snapshot import read_back

# Every name that this module gives, whole or in the making, as a pattern of ksh.
NAME_PATTERN = (
    "?(.)?(rank+([0-9])-?(*-))?(other+([0-9])-)pid+([0-9])@(-*.pickle?(.partial)|.trace|.claim)"
)
# The flag of <fnmatch.h> for such a pattern.
_FNM_EXTMATCH = 1 << 5

# What each process has written, by its pid and the end of the name. A forked child has none.
_own: dict[tuple[int, str], Path] = {}


def claim_snapshot(settings: Settings, reason: str) -> contextlib.AbstractContextManager[Path]:
    """The path is this process's alone, once it has made the file inside the block."""
    return _claim(settings, f"-{reason}.pickle")


def claim_trace(settings: Settings) -> contextlib.AbstractContextManager[Path]:
    return _claim(settings, ".trace")


def own_snapshot(reason: str) -> Path | None:
    return _own.get((os.getpid(), f"-{reason}.pickle"))


def is_recording(name: str) -> bool:
    return not ctypes.CDLL(None).fnmatch(NAME_PATTERN.encode(), os.fsencode(name), _FNM_EXTMATCH)


def newest(settings: Settings, pid: int, reason: str) -> Path | None:
    """Of the snapshots of a process of this launch, on this host."""
    of_process = re.compile(rf"(.*-)?pid{pid}-[a-z0-9-]+")
    paths = [
        each for each in _snapshots(settings.folder, reason) if of_process.fullmatch(each.stem)
    ]
    # Reading takes a while, so only if the names show that processes have shared the pid.
    if len({each.name.rpartition("pid")[0] for each in paths}) > 1:
        paths = [each for each in paths if _is_from_here(each, settings)]
    return max(paths, key=_written_at, default=None)


def last_written(folder: Path, *reasons: str) -> int:
    """The time of the newest such snapshot, or 0."""
    try:
        return max(map(_written_at, _snapshots(folder, *reasons)), default=0)
    except OSError:
        return 0


@contextlib.contextmanager
def _claim(settings: Settings, ending: str) -> Iterator[Path]:
    """Processes in containers may have the same pid, rank and host, and write at the same time."""
    folder, key = settings.folder, (os.getpid(), ending)
    if key in _own and _own[key].exists():
        yield _own[key]
        return
    folder.mkdir(parents=True, exist_ok=True)
    for stem in _stems(settings):
        claim = folder / f".{stem}.claim"
        try:
            claim.touch(exist_ok=False)
        except FileExistsError:
            continue
        try:
            if _is_free(folder, stem):
                yield folder / f"{stem}{ending}"
                _own[key] = folder / f"{stem}{ending}"
                return
        finally:
            claim.unlink(missing_ok=True)


def _stems(settings: Settings) -> Iterator[str]:
    place, start = identity.place(), ""
    if place.rank is not None:
        start = f"rank{place.rank}-" + f"{identity.host(settings)}-" * place.may_span_hosts
    yield f"{start}pid{os.getpid()}"
    for number in itertools.count(2):
        yield f"{start}other{number}-pid{os.getpid()}"


def _is_free(folder: Path, stem: str) -> bool:
    own = {path.name for (pid, _), path in _own.items() if pid == os.getpid()}
    return not any(
        name.startswith((f"{stem}-", f"{stem}.")) for name in {*os.listdir(folder)} - own
    )


def _snapshots(folder: Path, *reasons: str) -> list[Path]:
    """A reason also stands for those that end with it, as "fatal-oom" does with "oom"."""
    paths = (path for reason in reasons for path in folder.glob(f"*-{reason}.pickle"))
    return [each for each in paths if is_recording(each.name)]


def _is_from_here(path: Path, settings: Settings) -> bool:
    taken = read_back(path, histories={})
    process = taken.snapshot.get("caulk", {}).get("process", {}) if taken else {}
    return (process.get("launch"), process.get("host")) == (
        settings.launch,
        identity.host(settings),
    )


def _written_at(path: Path) -> int:
    return path.stat().st_mtime_ns
