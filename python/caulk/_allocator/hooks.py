"""Caulk through PyTorch's pluggable allocator, which needs no compiler.

libcaulk sets that allocator's hooks itself, at its first request.
"""

import functools
import sys
from typing import Any

from .._base.library import LIBRARY_PATH, say
from . import neighbours, options


def library_path() -> str:
    """The path of libcaulk.so, which exports `caulk_malloc` and `caulk_free`."""
    # Until the hooks are set, PyTorch drops what it would tell them, such as a memory fraction.
    if (cuda := sys.modules.get("torch.cuda")) is not None:
        cuda._lazy_call(_request_nothing)
    return LIBRARY_PATH


def _request_nothing() -> None:
    """It is harmless if the allocator is another library's: an empty tensor asks the same."""
    import torch

    if torch.cuda.get_allocator_backend() != "pluggable":
        return
    if pointer := torch._C._cuda_cudaCachingAllocator_raw_alloc(0, 0):
        torch._C._cuda_cudaCachingAllocator_raw_delete(pointer)


# Kept for good, because some versions of MemPool do not keep their allocator alive.
@functools.cache
def pluggable_allocator() -> Any:
    """A `CUDAPluggableAllocator` for `change_current_allocator`, or for a `MemPool`.

    It sees `record_stream`, CUDA graphs and `empty_cache`. PyTorch has no hook for statistics or
    snapshots, so prefer `install()`. Options come from CAULK_CONF.
    """
    import torch

    neighbours.guard_nccl(options.uses_pages())
    if neighbours.is_memory_saver_preloaded():
        say("torch_memory_saver's pause() is unsupported here: it frees none of Caulk's memory")
    return torch.cuda.memory.CUDAPluggableAllocator(library_path(), "caulk_malloc", "caulk_free")
