"""Works on a tensor in one place, and compares the result with that on the card.

The places are the "card", across the "seam", "managed" memory, and wholly on the "host".
"""

import contextlib
import ctypes
import functools
import time
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import torch

from ..._allocator import install
from ..._allocator.overflow import overflow_stats
from ..result import Result
from .steps import SkippedError, take_steps

# 256 MiB of float32, which is far more than any GPU's cache.
_SIDE = 8192
_BYTES = 4 * _SIDE * _SIDE
# 4 KiB, since a driver may have the CPU itself make a copy so small.
_SMALL_SIDE = 32
_REPETITIONS = 3
# It takes a tensor, and the tensor's values on the CPU and on the card.
Operation = Callable[[Any, Any, Any], Any]


def _triton_kernel(tensor: Any, *_: Any) -> Any:
    from .seam_kernel import reflect

    return reflect(tensor)


_OPERATIONS: dict[str, Operation] = {
    "elementwise": lambda tensor, *_: tensor.neg_().add_(3),
    "matrix product": lambda tensor, _, on_card: tensor @ on_card[:, :256].contiguous(),
    "copy from host": lambda tensor, on_cpu, _: tensor.zero_().copy_(on_cpu),
    "copy to host": lambda tensor, *_: tensor.cpu(),
    "copy on the GPU": lambda tensor, _, on_card: tensor.zero_().copy_(on_card).clone(),
    "Triton kernel": _triton_kernel,
    "item()": lambda tensor, *_: torch.tensor(tensor[0, 0].item()),
    "cpu()": lambda tensor, *_: tensor.cpu(),
    "zero_()": lambda tensor, *_: tensor.zero_(),
}


def _empty(side: int) -> Any:
    return torch.empty(side, side, device="cuda")


@contextlib.contextmanager
def _room_for(size: int) -> Iterator[None]:
    """A limit stands in for a full card."""
    torch.cuda.empty_cache()
    total = torch.cuda.mem_get_info()[1]
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + size) / total)
    try:
        yield
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def _across_the_seam() -> Any:
    before = overflow_stats().current
    with _room_for(_BYTES // 2):
        tensor = _empty(_SIDE)
    if not 0 < (on_host := overflow_stats().current - before) < _BYTES:
        raise RuntimeError(f"{on_host} bytes of the tensor are on the host")
    return tensor


def _wholly_on_host() -> Any:
    before = overflow_stats().current
    # The first ones fill the gaps in the card's pages.
    tensors = []
    with _room_for(0):
        while overflow_stats().current == before:
            tensors.append(_empty(_SMALL_SIDE))
    if (on_host := overflow_stats().current - before) < tensors[-1].nbytes:
        raise RuntimeError(f"only {on_host} bytes of the tensor are on the host")
    return tensors[-1]


def _managed() -> Any:
    """It lasts until the process ends."""
    attach_global = 1
    address = ctypes.c_uint64()
    allocate = ctypes.CDLL("libcuda.so.1").cuMemAllocManaged
    if error := allocate(ctypes.byref(address), ctypes.c_size_t(_BYTES), attach_global):
        raise SkippedError(f"there is no managed memory (error {error})")
    layout = {"shape": (_SIDE, _SIDE), "typestr": "<f4", "data": (address.value, False)}
    memory = SimpleNamespace(__cuda_array_interface__=layout | {"version": 2})
    return torch.as_tensor(memory, device="cuda")


@functools.cache
def _tensor_in(place: str) -> Any:
    makers = {"seam": _across_the_seam, "host": _wholly_on_host, "managed": _managed}
    return _empty(_SIDE) if place == "card" else makers[place]()


@functools.cache
def _values(side: int) -> tuple[Any, Any]:
    """Small whole numbers, so that any order of summing gives the same result."""
    on_cpu = torch.randint(1, 8, (side, side), dtype=torch.float32)
    return on_cpu, on_cpu.cuda()


def _result(operation: Operation, tensor: Any) -> Any:
    """Kernels write the tensor and read the result, so that only the operation makes copies."""
    on_cpu, on_card = _values(len(tensor))
    torch.add(on_card, 0, out=tensor)
    return operation(tensor, on_cpu, on_card).cuda() + 1


def _milliseconds(operation: Operation, tensor: Any, repetitions: int) -> float:
    times = []
    for _ in range(repetitions):
        torch.cuda.synchronize()
        start = time.perf_counter()
        operation(tensor, *_values(len(tensor)))
        torch.cuda.synchronize()
        times.append(1000 * (time.perf_counter() - start))
    return min(times)


@functools.cache
def _obstacle() -> str | None:
    install.install(overflow=_BYTES, limit="unlimited", headroom=0)
    _empty(1)
    # The tensors in three places, their values, and the copies and results of an operation.
    if torch.cuda.mem_get_info()[0] < 8 * _BYTES:
        return "too little of the GPU is free"
    try:
        _tensor_in("seam")
    except torch.OutOfMemoryError:
        return "overflow is not to be had here"
    return None


def _take(has_values: bool, step: str) -> Result:
    if obstacle := _obstacle():
        raise SkippedError(obstacle)
    name, place = step.split(" @ ")
    operation, tensor = _OPERATIONS[name], _tensor_in(place)
    expected = _result(operation, torch.empty_like(tensor))
    is_same = torch.equal(_result(operation, tensor), expected)
    # Zeros everywhere would agree too.
    is_blank = not expected.any()
    if has_values and (is_blank or not is_same):
        return Result("failed", "it gave only zeros" if is_blank else "the values differ")
    if place == "host":
        return Result("ok", "")
    # Where no kernel runs, the times mean nothing.
    repetitions = _REPETITIONS if has_values else 1
    return Result("ok", "", {"ms": _milliseconds(operation, tensor, repetitions)})


def main(has_values: str, *steps: str) -> None:
    take_steps(functools.partial(_take, has_values == "1"), steps)
