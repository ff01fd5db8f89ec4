"""The most memory that this process has had, whatever it does to PyTorch's statistics."""

import collections
import ctypes
import functools
from collections.abc import Callable
from typing import Any

import torch

from .._allocator import install
from .._recorder import cards
from .report import Peak


class Peaks:
    def __init__(self, simulated_gpu: ctypes.CDLL) -> None:
        self._reserved = simulated_gpu.caulk_simulated_gpu_peak
        self._reserved.restype = ctypes.c_uint64
        self._allocated: dict[int, int] = collections.defaultdict(int)
        for name in ("_cuda_resetPeakMemoryStats", "_accelerator_resetPeakStats"):
            if hasattr(torch._C, name):
                setattr(torch._C, name, self._after_a_look(getattr(torch._C, name)))

    def so_far(self) -> list[Peak]:
        self._look()
        gpus = range(torch.cuda.device_count())
        peaks = (Peak(gpu, self._reserved(gpu), self._allocated.get(gpu)) for gpu in gpus)
        return [each for each in peaks if each.reserved or each.allocated is not None]

    def requested(self) -> int:
        return sum(each["requested_bytes"]["all"]["allocated"] for each in _stats().values())

    def _look(self) -> None:
        for gpu, stats in _stats().items():
            peak = stats["allocated_bytes"]["all"]["peak"]
            self._allocated[gpu] = max(self._allocated[gpu], peak)

    def _after_a_look(self, reset: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(reset)
        def look_and_reset(*arguments: Any) -> None:
            self._look()
            reset(*arguments)

        return look_and_reset


def _stats() -> cards.Stats:
    return cards.stats_in_use() if install.has_statistics() else {}
