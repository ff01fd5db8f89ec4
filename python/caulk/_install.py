"""Makes Caulk PyTorch's CUDA allocator."""

import contextlib
import ctypes
import functools
from collections.abc import Callable, Iterator
from typing import Any

from . import _adapter, _options
from ._hooks import pluggable_allocator
from ._library import CaulkError, say

_is_installed = False
_loaded_adapter: ctypes.CDLL | None = None

_say_once = functools.cache(say)


def has_statistics() -> bool:
    """False if `install()` had to fall back to the hooks."""
    return not _is_installed or _loaded_adapter is not None


def install(**options: object) -> None:
    """Makes Caulk the allocator of all CUDA tensors. Call it before CUDA starts.

    The options are those of CAULK_CONF, and win over it: `install(max_slack="2%")`.
    """
    import torch

    global _is_installed, _loaded_adapter
    if _is_installed and not options:
        return
    if torch.cuda.is_initialized():
        raise CaulkError(
            "caulk.install() came after PyTorch started CUDA. "
            "Move it above the first use of a GPU, such as .cuda(), set_device(), "
            "get_device_name() or pin_memory(), and above any import that does so. "
            "Or leave the script as it is, and use: caulk run -- python SCRIPT"
        )
    _options.configure(options)
    if _is_installed:
        return
    if torch.version.cuda is None:
        say(f"not installed: PyTorch {torch.__version__} is not a CUDA build")
        return

    try:
        adapter = _adapter.load()
    except _adapter.UnavailableError as reason:
        torch.cuda.memory.change_current_allocator(pluggable_allocator())
        say(
            f"{reason}, so Caulk runs through PyTorch's hooks, without memory statistics, "
            "snapshots, MemPool, cudnn.benchmark, reduce-overhead compilation "
            "or sharing between processes"
        )
    else:
        _raise_if(adapter.caulk_adapter_install())
        _loaded_adapter = adapter
        _wrap(torch.UntypedStorage, "_share_cuda_", _make_shareable)
        for setter in (
            "_accelerator_setAllocatorSettings",
            "_cuda_cudaCachingAllocator_set_allocator_settings",
        ):
            if hasattr(torch._C, setter):
                _wrap(torch._C, setter, _name_as_ignored)
    _is_installed = True


@contextlib.contextmanager
def registered_memory() -> Iterator[None]:
    """Tensors that this thread makes inside come from `cuMemAlloc`, as RDMA and CUDA IPC need."""
    if _loaded_adapter is None:
        raise CaulkError("registered_memory() needs caulk.install() and its compiled adapter")
    _loaded_adapter.caulk_adapter_change_registered_depth(1)
    try:
        yield
    finally:
        _loaded_adapter.caulk_adapter_change_registered_depth(-1)


def _raise_if(error: bytes | None) -> None:
    if error is not None:
        raise CaulkError(error.decode(errors="replace"))


def _wrap(owner: object, name: str, before: Callable[[Any], None]) -> None:
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(first: Any) -> Any:
        before(first)
        return original(first)

    setattr(owner, name, wrapper)


def _make_shareable(storage: Any) -> None:
    assert _loaded_adapter is not None
    has_moved = ctypes.c_bool()
    pointer = ctypes.c_void_p(storage._cdata)
    _raise_if(_loaded_adapter.caulk_adapter_make_shareable(pointer, ctypes.byref(has_moved)))
    if has_moved:
        _say_once(
            "a tensor was moved in order to share it, so its earlier data_ptr() is stale. To avoid "
            "the copy, allocate it under caulk.registered_memory(), or use backing=segments"
        )


def _name_as_ignored(settings: str) -> None:
    _say_once(f"ignoring a change to the settings of PyTorch's allocator: {settings}")
