"""Uses Caulk as PyTorch's manual shows, by the names `caulk_malloc` and `caulk_free` alone.

Each step looks at values, which only a GPU has, and at addresses, which the simulated GPU has too.
"""

import functools
from typing import Any

import torch

from ..._allocator.hooks import library_path
from ..result import Result
from .steps import SkippedError, take_steps

# 32 MiB of int32: enough for pages of its own, so that giving it back shows in the free memory.
_ELEMENTS = 1 << 23
_BYTES = 4 * _ELEMENTS
# Enough new tensors to take every free block that a step leaves.
_INTRUDERS = 4
# A kernel's first launch waits for the device, and so hides a race. Later rounds have none.
_ROUNDS = 3
# About a tenth of a second, in which the host gets far ahead.
_BUSY_CYCLES = 200_000_000
_ORIGINAL, _INTRUDING = 1, 7


class CorruptionError(Exception):
    pass


def _filled(value: int) -> Any:
    return torch.full((_ELEMENTS,), value, dtype=torch.int32, device="cuda")


def _intruders() -> list[Any]:
    return [_filled(_INTRUDING) for _ in range(_INTRUDERS)]


def _overlaps(tensors: list[Any], address: int) -> bool:
    return any(abs(each.data_ptr() - address) < _BYTES for each in tensors)


def _require(tensor: Any, value: int, name: str) -> None:
    """On the simulated GPU the count reads as zero, like all else."""
    torch.cuda.synchronize()
    if wrong := int((tensor != value).sum()):
        raise CorruptionError(f"{wrong} words of {name} were overwritten")


def _free_memory() -> int:
    free: int = torch.cuda.mem_get_info()[0]
    return free


class _Steps:
    def __init__(self) -> None:
        allocator = torch.cuda.memory.CUDAPluggableAllocator(
            library_path(), "caulk_malloc", "caulk_free"
        )
        torch.cuda.memory.change_current_allocator(allocator)
        self._side = torch.cuda.Stream()
        # The intruders on two streams, and the tensors that they intrude on.
        self.has_room = _free_memory() > 4 * _INTRUDERS * _BYTES

    def _free_while_side_reads(self) -> tuple[Any, int, Any]:
        """Gives the copy that the side stream will make, the freed address, and the copy's end."""
        shared, copy = _filled(_ORIGINAL), _filled(0)
        self._side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._side):
            torch.cuda._sleep(_BUSY_CYCLES)
            copy.copy_(shared)
        shared.record_stream(self._side)
        return copy, shared.data_ptr(), self._side.record_event()

    def _race_with_side(self) -> bool:
        """False if the side stream finished too soon for there to be a race."""
        copy, address, copied = self._free_while_side_reads()
        intruders = _intruders()
        # Reuse is sound if it is ordered behind the copy, and then this waits for the copy too.
        torch.cuda.current_stream().synchronize()
        was_race = not copied.query()
        if was_race and _overlaps(intruders, address):
            raise CorruptionError("a block was reused while another stream was reading it")
        _require(copy, _ORIGINAL, "a tensor that another stream was reading")
        return was_race

    def record_stream(self) -> None:
        races = [self._race_with_side() for _ in range(_ROUNDS)]
        if not any(races):
            raise SkippedError("the side stream never stayed busy")

    def graph(self) -> None:
        source, graph = _filled(_ORIGINAL), torch.cuda.CUDAGraph()
        # A capture must not be a kernel's first launch.
        source + 1
        with torch.cuda.graph(graph, stream=self._side):
            scratch = source + 1
            result = scratch + 1
            address = scratch.data_ptr()
            del scratch
        for replay in range(_ROUNDS):
            with torch.cuda.stream(self._side):
                intruders = _intruders()
            intruders += _intruders()
            if _overlaps(intruders, address):
                raise CorruptionError("a block was reused that a graph still writes to")
            source.fill_(replay)
            torch.cuda.synchronize()
            graph.replay()
            _require(result, replay + 2, "a graph's result")
            while intruders:
                _require(intruders.pop(), _INTRUDING, "a tensor beside a graph")
            torch.cuda.empty_cache()

    def _bytes_given_back(self) -> int:
        copy, _, _ = self._free_while_side_reads()
        torch.cuda.empty_cache()
        intruders = _intruders()
        _require(copy, _ORIGINAL, "a tensor that was being read during empty_cache")
        before = _free_memory()
        del intruders
        torch.cuda.empty_cache()
        given_back = _free_memory() - before
        _require(copy, _ORIGINAL, "a tensor that outlived empty_cache")
        return given_back

    def empty_cache(self) -> None:
        # Another process may take memory in any one round.
        if max(self._bytes_given_back() for _ in range(_ROUNDS)) < _BYTES:
            raise RuntimeError("no memory went back to the driver")


def main(*steps: str) -> None:
    set_up = functools.cache(_Steps)

    def take(step: str) -> Result:
        if not set_up().has_room:
            raise SkippedError("too little of the GPU is free")
        getattr(set_up(), step)()
        return Result("ok", "")

    take_steps(take, steps)
