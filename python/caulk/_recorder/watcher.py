"""The thread that warns of a leak while the job runs."""

import os
import threading

import torch

from .._base.library import say
from .._base.sizes import format_size
from .cards import stats_in_use
from .growth import GrowthWatch
from .signals import SnapshotSignal

# Often enough to catch the trough of a step, and seldom enough to cost nothing.
_SECONDS_PER_SAMPLE = 0.1
# A sample takes a millisecond, so a thread that needs this long is stuck.
_SECONDS_TO_STOP = 5


class Watcher:
    def __init__(self, snapshot_signal: SnapshotSignal) -> None:
        self._signal = snapshot_signal
        self._is_stopping = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="caulk-growth", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        """It must not be inside PyTorch when the interpreter stops its threads."""
        self._is_stopping.set()
        self._thread.join(timeout=_SECONDS_TO_STOP)

    def _watch(self) -> None:
        watches: dict[int, GrowthWatch] = {}
        try:
            while not self._is_stopping.wait(_SECONDS_PER_SAMPLE):
                for device, stats in stats_in_use().items():
                    if device not in watches:
                        card = torch.cuda.get_device_properties(device).total_memory
                        watches[device] = GrowthWatch(card)
                    allocated = stats["allocated_bytes"]["all"]
                    if growth := watches[device].add(allocated["current"], allocated["freed"]):
                        self._warn(device, growth)
                        return
        except Exception as error:
            say(f"no longer watching for leaks: {error}")

    def _warn(self, device: int, growth: int) -> None:
        advice = (
            f"For a snapshot, run: kill -USR2 {os.getpid()}"
            if self._signal.is_ours()
            else "To see what holds it, print caulk.holders()"
        )
        say(
            f"live memory on GPU {device} keeps growing: "
            f"{format_size(growth)} so far, which may be a leak. {advice}"
        )
