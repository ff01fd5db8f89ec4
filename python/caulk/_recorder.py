"""The flight recorder of `caulk run`. Nothing that goes wrong in it may harm the job."""

import atexit
import collections
import itertools
import os
import pickle
import shlex
import signal
import sys
import threading
from pathlib import Path
from types import TracebackType
from typing import Any

import torch

from . import _install, _options
from ._growth import GrowthWatch
from ._library import say

_MIB = 1 << 20
_SECONDS_PER_SAMPLE = 0.1


def file_stem() -> str:
    """Tells apart the processes of one job, and the runs of one rank."""
    rank = os.environ.get("RANK", "")
    return f"rank{rank}-pid{os.getpid()}" if rank.isdigit() else f"pid{os.getpid()}"


def _devices_in_use() -> dict[int, dict[str, Any]]:
    devices = range(torch.cuda.device_count())
    stats = {device: torch.cuda.memory_stats_as_nested_dict(device) for device in devices}
    return {
        device: each
        for device, each in stats.items()
        if each and (each["reserved_bytes"]["all"]["peak"] or each["num_ooms"])
    }


def _notes() -> dict[str, Any]:
    """What a snapshot lacks."""
    notes: dict[str, Any] = {"torch_version": str(torch.__version__), "devices": []}
    for device, stats in _devices_in_use().items():
        free, total = torch.cuda.mem_get_info(device)
        outside = max(0, total - free - stats["reserved_bytes"]["all"]["current"])
        card = {"device": device, "total": total, "outside": outside}
        if (fraction := torch.cuda.get_per_process_memory_fraction(device)) < 1:
            card["limit"] = int(fraction * total)
        notes["devices"].append(card)
    if _install.has_adapter():
        notes["policy"] = f"caulk:{_options.in_force()}"
    return notes


def _largest_holders(snapshot: dict[str, Any]) -> str:
    """By the innermost line outside PyTorch."""
    inside = os.path.dirname(torch.__file__) + os.sep
    held: collections.Counter[str] = collections.Counter()
    for segment in snapshot["segments"]:
        for block in segment["blocks"]:
            frames = (each for each in block["frames"] if not each["filename"].startswith(inside))
            if block["state"] == "active_allocated" and (frame := next(frames, None)):
                held[f"{os.path.basename(frame['filename'])}:{frame['line']}"] += block["size"]
    return ", ".join(f"{size / _MIB:,.0f} MiB from {site}" for site, size in held.most_common(3))


class Recorder:
    def __init__(self, folder: Path, history: int, dumps_at_exit: bool) -> None:
        self._folder = folder
        self._history = history
        self._dumps_at_exit = dumps_at_exit
        self._owner = 0
        self._failures = 0
        self._signals = itertools.count(1)
        self._is_exiting = threading.Event()
        self._outer_excepthook = sys.excepthook

    def arm(self) -> None:
        """Starts recording when CUDA starts, which is the program's to decide."""
        torch.cuda._lazy_call(self._start)
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and signal.getsignal(signal.SIGUSR2) == signal.SIG_DFL:
            signal.signal(signal.SIGUSR2, lambda *_: self.dump(f"signal{next(self._signals)}"))

    def dump(self, reason: str) -> None:
        if self._owner != os.getpid():
            return
        path = self._folder / f"{file_stem()}-{reason}.pickle"
        partial = path.with_name(f".{path.name}.partial")
        try:
            snapshot = torch.cuda.memory._snapshot() | {"caulk": _notes()}
            self._folder.mkdir(parents=True, exist_ok=True)
            try:
                with partial.open("wb") as file:
                    # The newest protocol that memory_viz reads.
                    pickle.dump(snapshot, file, protocol=4)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)
            if holders := _largest_holders(snapshot):
                say(f"largest holders: {holders}")
            say(f"wrote a snapshot. Next, run: caulk diagnose {shlex.quote(str(path))}")
        except Exception as error:
            say(f"could not write {path}: {error}")

    def _start(self) -> None:
        try:
            if self._history > 0:
                torch.cuda.memory._record_memory_history(
                    context="alloc", stacks="python", max_entries=self._history
                )
            torch._C._cuda_attach_out_of_memory_observer(self._on_out_of_memory)
        except Exception as error:
            say(f"the flight recorder is off: {error}")
            return
        self._owner = os.getpid()
        self._outer_excepthook = sys.excepthook
        sys.excepthook = self._on_uncaught
        watcher = threading.Thread(target=self._watch, name="caulk-growth", daemon=True)
        watcher.start()
        atexit.register(self._on_exit, watcher)

    def _on_out_of_memory(self, *_: int) -> None:
        self._failures += 1
        if self._failures == 1:
            self.dump("oom")

    def _on_uncaught(
        self, kind: type[BaseException], error: BaseException, traceback: TracebackType | None
    ) -> None:
        self._outer_excepthook(kind, error, traceback)
        # The first failure was survived, as in a search for the largest batch, and this one is not.
        if isinstance(error, torch.OutOfMemoryError) and self._failures > 1:
            self.dump("fatal-oom")

    def _on_exit(self, watcher: threading.Thread) -> None:
        self._is_exiting.set()
        # It must not be inside PyTorch when the interpreter stops its threads.
        watcher.join(timeout=5)
        if self._dumps_at_exit:
            self.dump("exit")

    def _watch(self) -> None:
        watches: dict[int, GrowthWatch] = {}
        try:
            while not self._is_exiting.wait(_SECONDS_PER_SAMPLE):
                for device, stats in _devices_in_use().items():
                    if device not in watches:
                        watches[device] = GrowthWatch(
                            torch.cuda.get_device_properties(device).total_memory
                        )
                    allocated = stats["allocated_bytes"]["all"]
                    if growth := watches[device].add(allocated["current"], allocated["freed"]):
                        say(
                            f"live memory on GPU {device} keeps growing: "
                            f"{growth / _MIB:,.0f} MiB so far, which may be a leak. "
                            f"For a snapshot, run: kill -USR2 {os.getpid()}"
                        )
                        return
        except Exception as error:
            say(f"no longer watching for leaks: {error}")
