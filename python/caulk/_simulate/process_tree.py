"""The living processes below one, from /proc."""

import collections
import contextlib
import os
import signal
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Process:
    pid: int
    parent: int
    name: str
    # The process's own, and those of its children that have ended.
    cpu_seconds: float


def _read(folder: Path) -> Process | None:
    try:
        start, _, rest = os.fsdecode((folder / "stat").read_bytes()).rpartition(")")
    except OSError:
        return None
    # As proc_pid_stat(5) has them, from the third on.
    fields = rest.split()
    seconds = sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")
    return Process(int(folder.name), int(fields[1]), start.partition("(")[2], seconds)


def descendants_of(ancestor: int) -> list[Process]:
    children = collections.defaultdict(list)
    for process in filter(None, map(_read, Path("/proc").glob("[0-9]*"))):
        children[process.parent].append(process)
    found = children.pop(ancestor, [])
    for process in found:
        found += children.pop(process.pid, [])
    return found


def cpu_seconds_below(pid: int) -> float:
    """Of a process and its descendants."""
    family = (_read(Path(f"/proc/{pid}")), *descendants_of(pid))
    return sum(each.cpu_seconds for each in family if each)


def send(number: int, pids: Iterable[int]) -> None:
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, number)


def kill(processes: Iterable[Process]) -> None:
    send(signal.SIGKILL, (each.pid for each in processes))
