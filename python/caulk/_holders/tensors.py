"""The GPU memory that a tensor keeps: its own, its gradient's, and its autograd graph's.

Everything is read through the base class, with subclasses and modes turned off.
"""

import contextlib
import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch

from . import inert
from .deadline import Deadline

_Base = torch._C.TensorBase
# The `ctx` of an autograd function that is written in Python.
CustomNode = torch._C._FunctionBase
# Without this, the only way to a saved tensor is to unpack it, which may rerun a checkpoint.
CAN_READ_GRAPHS = hasattr(torch._C._autograd.SavedTensor, "data")
_SPARSE_PARTS = {
    torch.sparse_coo: (_Base._indices, _Base._values),
    torch.sparse_csr: (_Base.crow_indices, _Base.col_indices, _Base.values),
    torch.sparse_bsr: (_Base.crow_indices, _Base.col_indices, _Base.values),
    torch.sparse_csc: (_Base.ccol_indices, _Base.row_indices, _Base.values),
    torch.sparse_bsc: (_Base.ccol_indices, _Base.row_indices, _Base.values),
}


class Piece(NamedTuple):
    """A storage, as one tensor shows it."""

    address: int
    device: int
    bytes: int
    shown: int
    shape: tuple[int, ...]
    dtype: Any


@contextlib.contextmanager
def no_overrides() -> Iterator[None]:
    with torch._C.DisableTorchFunction(), torch._C._DisableTorchDispatch(), torch.no_grad():
        yield


def is_on_gpu(tensor: Any) -> bool:
    return bool(_Base.is_cuda.__get__(tensor))


def is_trained(tensor: Any) -> bool:
    return bool(_Base.requires_grad.__get__(tensor) and _is_leaf(tensor))


def _is_leaf(tensor: Any) -> bool:
    try:
        return bool(_Base.is_leaf.__get__(tensor))
    except RuntimeError:
        # A view whose base has since been changed in place, as FSDP's weights are.
        return False


def parts_of(tensor: Any) -> list[Any]:
    """It, and if it has no memory of its own, as a DTensor has none, the tensors that it wraps."""
    parts, seen = [tensor], {id(tensor)}
    # The list grows as it is read.
    for whole in parts:
        if is_on_gpu(whole) and not pieces_of(whole):
            for _, member in [*dict.items(inert.attributes(whole)), *inert.slots(whole)]:
                if inert.is_a(member, _Base) and id(member) not in seen:
                    seen.add(id(member))
                    parts.append(member)
    return parts


def pieces_of(tensor: Any) -> list[Piece]:
    if not is_on_gpu(tensor):
        return []
    try:
        getters = _SPARSE_PARTS.get(_Base.layout.__get__(tensor))
        pieces = map(_piece_of, [get(tensor) for get in getters] if getters else [tensor])
        return [piece for piece in pieces if piece.address and piece.bytes]
    except RuntimeError:
        # It has no storage of its own, as under vmap, or a CUDA graph has taken that back.
        return []


def _piece_of(tensor: Any) -> Piece:
    return Piece(
        # `data_ptr` would copy a storage that is shared until it is written.
        address=torch._C._data_address(tensor),
        device=_Base.get_device(tensor),
        bytes=_Base.untyped_storage(tensor).nbytes(),
        shown=_Base.numel(tensor) * _Base.element_size(tensor),
        shape=() if _Base.is_nested.__get__(tensor) else tuple(_Base.size(tensor)),
        dtype=_Base.dtype.__get__(tensor),
    )


def gradient_of(tensor: Any) -> Any:
    # Asking any other tensor prints a warning.
    may_have_one = _is_leaf(tensor) or _Base.retains_grad.__get__(tensor)
    return _Base.grad.__get__(tensor) if may_have_one else None


def graph_of(value: Any) -> Any:
    if inert.is_a(value, CustomNode):
        return value
    try:
        return _Base.grad_fn.__get__(value)
    except RuntimeError:
        # A view whose base has since been changed in place.
        return None


class Graphs:
    """Visits each autograd node once, however many tensors lead to it."""

    def __init__(self) -> None:
        # The nodes are kept, since PyTorch may make a new Python object for one that is not.
        self._visited: dict[int, object] = {}

    def kept_by(self, root: Any, deadline: Deadline) -> list[Any]:
        """Tensors, and objects of Python's that may lead to more."""
        kept = []
        pending = [root]
        while pending and not deadline.has_passed():
            node = pending.pop()
            if node is None or id(node) in self._visited:
                continue
            self._visited[id(node)] = node
            with contextlib.suppress(RuntimeError):
                if inert.is_a(node, CustomNode):
                    kept.append(node)
                    edges = CustomNode.next_functions.__get__(node)
                else:
                    edges = node.next_functions
                pending += (earlier for earlier, _ in edges)
            kept += _saved_by(node)
        return kept


def _saved_by(node: Any) -> Iterator[Any]:
    is_custom = inert.is_a(node, CustomNode)
    kind: type = CustomNode if is_custom else type(node)
    for getter in _saved_getters(kind):
        # A backward pass may have freed them.
        with contextlib.suppress(RuntimeError):
            saved = getter.__get__(node)
            for each in saved if type(saved) is tuple else (saved,):
                # Unlike `_saved_*`, this runs no unpack hook.
                yield each if each is None or inert.is_a(each, _Base) else each.data


@functools.cache
def _saved_getters(kind: type) -> list[Any]:
    members = inert.class_members(kind).items()
    # The last node on each way has the tensor that its gradient is for.
    return [get for name, get in members if name.startswith("_raw_saved_") or name == "variable"]
