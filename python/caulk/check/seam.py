"""Works on a tensor that lies half on the card and half in host memory, and on two to compare."""

import ctypes
import importlib.util
import json
import time
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch

from .. import _install
from .._overflow import overflow_stats

# 256 MiB of float32, which is far more than any GPU's cache.
_SIDE = 8192
_BYTES = 4 * _SIDE * _SIDE
_REPETITIONS = 3
# Gives a result that depends on every element of its argument.
Operation = Callable[[Any], Any]


def _across_the_seam() -> Any:
    """A limit stands in for a full card."""
    total = torch.cuda.mem_get_info()[1]
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + _BYTES / 2) / total)
    tensor = torch.empty(_SIDE, _SIDE, device="cuda")
    torch.cuda.set_per_process_memory_fraction(1.0)
    if not 0 < overflow_stats().current < _BYTES:
        raise RuntimeError(f"{overflow_stats().current} bytes of the tensor are on the host")
    return tensor


def _managed() -> Any:
    """None where there is no managed memory. It lasts until the process ends."""
    attach_global = 1
    address = ctypes.c_uint64()
    allocate = ctypes.CDLL("libcuda.so.1").cuMemAllocManaged
    if allocate(ctypes.byref(address), ctypes.c_size_t(_BYTES), attach_global) != 0:
        return None
    layout = {"shape": (_SIDE, _SIDE), "typestr": "<f4", "data": (address.value, False)}
    memory = SimpleNamespace(__cuda_array_interface__=layout | {"version": 2})
    return torch.as_tensor(memory, device="cuda")


def _operations(values: Any, has_kernels: bool) -> dict[str, Operation]:
    on_card = values.cuda()
    operations: dict[str, Operation] = {
        "elementwise": lambda tensor: tensor.neg_().add_(3),
        "matrix product": lambda tensor: tensor @ on_card[:, :256].contiguous(),
        "copy from host": lambda tensor: tensor.zero_().copy_(values),
        "copy to host": lambda tensor: tensor.cpu(),
        "copy on the GPU": lambda tensor: tensor.zero_().copy_(on_card).clone(),
    }
    if has_kernels and importlib.util.find_spec("triton"):
        from .seam_kernel import reflect

        operations["Triton kernel"] = reflect
    return operations


def _milliseconds(operation: Operation, tensor: Any) -> float:
    times = []
    for _ in range(_REPETITIONS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        operation(tensor)
        torch.cuda.synchronize()
        times.append(1000 * (time.perf_counter() - start))
    return min(times)


def _run(has_kernels: bool) -> dict[str, Any]:
    tensors = {"card": torch.empty(_SIDE, _SIDE, device="cuda"), "seam": _across_the_seam()}
    if has_kernels and (managed := _managed()) is not None:
        tensors["managed"] = managed
    # Small whole numbers, so that any order of summing gives the same result.
    values = torch.randint(8, (_SIDE, _SIDE), dtype=torch.float32)

    wrong, times = [], {}
    for name, operation in _operations(values, has_kernels).items():
        expected, found = (
            operation(tensors[each].copy_(values)).cpu() for each in ("card", "seam")
        )
        if has_kernels and not (expected.any() and torch.equal(expected, found)):
            wrong.append(name)
        times[name] = {place: _milliseconds(operation, each) for place, each in tensors.items()}

    headline = "the same values" if has_kernels else "it runs; there are no values to compare"
    lines = [
        f"the values differ: {', '.join(wrong)}" if wrong else headline,
        f"{'ms for 256 MiB':<18}" + "".join(f"{place:>10}" for place in tensors),
        *(
            f"{name:<18}" + "".join(f"{each:>10.2f}" for each in row.values())
            for name, row in times.items()
        ),
    ]
    return {"status": "failed" if wrong else "ok", "text": "\n".join(lines), "figures": times}


def _outcome(has_kernels: bool) -> dict[str, Any]:
    _install.install(overflow=_BYTES, limit="unlimited", headroom=0)
    torch.empty(1, device="cuda")
    # The tensors, and their copies and results.
    if torch.cuda.mem_get_info()[0] < 6 * _BYTES:
        return {"status": "skipped", "text": "too little of the GPU is free"}
    try:
        return _run(has_kernels)
    except torch.OutOfMemoryError:
        return {"status": "skipped", "text": "overflow is not to be had here"}


def main(machine: str) -> None:
    print(json.dumps(_outcome(has_kernels=machine == "gpu")))
