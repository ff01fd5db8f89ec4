"""Caulk through PyTorch's pluggable-allocator hooks, which needs no compiler."""

import ctypes
import functools
from typing import Any

from . import _neighbours, _options
from ._library import library, library_path, say

_HOOKS = {
    "set_init_fn": "caulk_torch_init",
    "set_reset_fn": "caulk_torch_empty_cache",
    "set_memory_fraction_fn": "caulk_torch_set_memory_fraction",
    "set_record_stream_fn": "caulk_torch_record_stream",
    "set_begin_allocate_to_pool": "caulk_torch_begin_pool",
    "set_end_allocate_to_pool_fn": "caulk_torch_end_pool",
    "set_release_pool": "caulk_torch_release_pool",
}


# Kept for good, because some versions of MemPool do not keep their allocator alive.
@functools.cache
def pluggable_allocator() -> Any:
    """A `CUDAPluggableAllocator` for `change_current_allocator`, or for a `MemPool`.

    It sees `record_stream`, CUDA graphs and `empty_cache`. PyTorch has no hook for statistics or
    snapshots, so prefer `install()`. Options come from CAULK_CONF.
    """
    import torch

    _neighbours.guard_nccl(_options.uses_pages())
    if _neighbours.is_memory_saver_preloaded():
        say("torch_memory_saver's pause() is unsupported here: it frees none of Caulk's memory")
    pluggable = torch.cuda.memory.CUDAPluggableAllocator(
        library_path(), "caulk_torch_malloc", "caulk_torch_free"
    )
    for setter, name in _HOOKS.items():
        address = ctypes.cast(getattr(library(), name), ctypes.c_void_p).value
        getattr(pluggable.allocator(), setter)(address)
    return pluggable
