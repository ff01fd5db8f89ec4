"""Makes Caulk PyTorch's CUDA allocator."""

import contextlib
import ctypes
import functools
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any, Literal

from .._base.library import CaulkError, check, library, say, say_once
from .._base.signal_hold import holding_signals
from . import adapter, neighbours
from .hooks import pluggable_allocator
from .options import configure

_is_installed = False
# Caulk was asked for, and has said why PyTorch's allocator stays.
_has_stood_aside = False
_loaded_adapter: ctypes.CDLL | None = None
_watch = neighbours.Neighbours()


def allocator_in_force() -> Literal["caulk", "pytorch"]:
    """It is final once CUDA has started. Until then, the program may still call `install()`."""
    return "caulk" if _is_installed else "pytorch"


def has_adapter() -> bool:
    return _loaded_adapter is not None


def has_statistics() -> bool:
    """False if `install()` had to fall back to the hooks."""
    return not _is_installed or has_adapter()


def install(**options: object) -> None:
    """Makes Caulk the allocator of all CUDA tensors. Call it before CUDA starts.

    The options are those of CAULK_CONF, and win over it: `install(max_slack="2%")`.
    """
    import torch

    if _is_installed and not options:
        return
    if not torch.cuda.is_initialized():
        _configure_and_install(options)
    elif not _has_stood_aside:
        raise CaulkError(
            "caulk.install() came after PyTorch started CUDA. "
            "Move it above the first use of a GPU, such as .cuda(), set_device(), "
            "get_device_name() or pin_memory(), and above any import that does so. "
            "Or leave the script as it is, and use: caulk run -- python SCRIPT"
        )


@holding_signals
def install_or_stand_aside() -> str | None:
    """For a program that did not ask for Caulk, and so may use all that the hooks lack.

    Returns the fault, if one has left PyTorch's allocator in place.
    """
    global _has_stood_aside
    try:
        # First, since the rest changes the environment and speaks as if Caulk will serve.
        if _obstacle() is None:
            adapter.load()
        install()
    except Exception as fault:
        _has_stood_aside = True
        return str(fault)
    return None


def _obstacle() -> str | None:
    import torch

    if torch.version.cuda is None:
        return f"PyTorch {torch.__version__} is not a CUDA build"
    if neighbours.is_memory_saver_preloaded():
        return (
            "torch_memory_saver's preload mode is unsupported, since its pause() would free "
            'nothing. PyTorch\'s allocator stays. Its hook_mode "torch" works with Caulk'
        )
    return None


@holding_signals
def _configure_and_install(options: dict[str, object]) -> None:
    global _is_installed, _has_stood_aside
    _watch.chosen_backing = configure(options)
    if obstacle := _obstacle():
        _has_stood_aside = True
        say_once(f"not installed: {obstacle}")
        return
    _watch.adapt_to_process()
    if not _is_installed:
        _replace_allocator()
        _follow_the_program()
        _is_installed, _has_stood_aside = True, False


def _replace_allocator() -> None:
    import torch

    global _loaded_adapter
    try:
        loaded = adapter.load()
    except adapter.UnavailableError as reason:
        torch.cuda.memory.change_current_allocator(pluggable_allocator())
        say(
            f"{reason}, so Caulk runs through PyTorch's hooks, without memory statistics, "
            "snapshots, MemPool, cudnn.benchmark, reduce-overhead compilation "
            "or sharing between processes"
        )
        return
    name = os.environ.get("CAULK_BACKEND_NAME") or "caulk"
    raise_if(loaded.caulk_adapter_install(name.encode()))
    _loaded_adapter = loaded
    _wrap(torch.UntypedStorage, "_share_cuda_", before=_make_shareable)
    # Only now, since it imports PyTorch.
    from .rescue import rescuer

    rescuer.serve(loaded)


def _follow_the_program() -> None:
    import torch

    sys.meta_path.insert(0, _watch)
    # Scripts often set their variables after importing PyTorch.
    torch.cuda._lazy_call(_watch.adapt_to_process)
    for setter in (
        "_accelerator_setAllocatorSettings",
        "_cuda_cudaCachingAllocator_set_allocator_settings",
    ):
        _wrap(torch._C, setter, after=_watch.follow_settings)
    # Until GreenContext was written in Python, its `create` returned a _CUDAGreenContext.
    for owner, name in ((torch.cuda, "GreenContext"), (torch._C, "_CUDAGreenContext")):
        _wrap(getattr(owner, name, None), "set_context", before=_watch.note_green_context)


def enable_peer_access(device: int, peer: int) -> None:
    """Lets kernels on GPU `peer` use the tensors of GPU `device`, present and future.

    Call it where a library other than PyTorch enables peer access, which does not cover pages.
    """
    if _is_installed:
        check(library().caulk_enable_peer_access(device, peer))


@contextlib.contextmanager
def registered_memory() -> Iterator[None]:
    """Tensors that this thread makes inside come from `cuMemAlloc`, as RDMA and CUDA IPC need."""
    if _has_stood_aside:
        yield
        return
    if _loaded_adapter is None:
        raise CaulkError("registered_memory() needs caulk.install() and its compiled adapter")
    _loaded_adapter.caulk_adapter_change_registered_depth(1)
    try:
        yield
    finally:
        _loaded_adapter.caulk_adapter_change_registered_depth(-1)


def raise_if(error: bytes | None) -> None:
    if error is not None:
        raise CaulkError(error.decode(errors="replace"))


def _wrap(
    owner: object,
    name: str,
    before: Callable[[Any], None] = lambda _: None,
    after: Callable[[Any], None] = lambda _: None,
) -> None:
    """For a function of one argument. It does nothing in a version that lacks the function."""
    original = getattr(owner, name, None)
    if original is None:
        return

    @functools.wraps(original)
    def wrapper(first: Any) -> Any:
        before(first)
        result = original(first)
        after(first)
        return result

    setattr(owner, name, wrapper)


@holding_signals
def _make_shareable(storage: Any) -> None:
    assert _loaded_adapter is not None
    has_moved = ctypes.c_bool()
    pointer = ctypes.c_void_p(storage._cdata)
    raise_if(_loaded_adapter.caulk_adapter_make_shareable(pointer, ctypes.byref(has_moved)))
    if has_moved:
        say_once(
            "a tensor was moved in order to share it, so its earlier data_ptr() is stale. To avoid "
            "the copy, allocate it under caulk.registered_memory(), or use backing=segments"
        )
