"""The host's copies of device tensors. They are kept by storage, so that views share them."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch

# Enough for the ids and masks of a long batch, or a graph with four million edges.
_MOST_INTEGER_BYTES = 64 << 20
# Quantized weights and images come as bytes too, and decide no size. Pickled objects do.
_MOST_BYTES = 4 << 20
# Losses, scores and gates, but no layer's activations, which would take real work to compute.
_MOST_FLOATS = 1 << 16
# A program that piles up tensors on the GPU must not fill the host.
_BUDGET = 512 << 20
# Counters and flags are kept even when the budget is spent.
_ALWAYS_KEPT = 4096

_LIMITS = {
    **dict.fromkeys((torch.bool, torch.int16, torch.int32, torch.int64), _MOST_INTEGER_BYTES),
    **dict.fromkeys((torch.uint8, torch.int8), _MOST_BYTES),
    **{
        each: _MOST_FLOATS * each.itemsize
        for each in (torch.float16, torch.bfloat16, torch.float32, torch.float64)
    },
}

Guess = Callable[[], torch.Tensor]


class Values(NamedTuple):
    tensor: torch.Tensor
    are_guessed: bool


class _Layout(NamedTuple):
    dtype: torch.dtype
    offset: int
    shape: torch.Size
    strides: tuple[int, ...]

    @staticmethod
    def of(tensor: torch.Tensor) -> "_Layout":
        return _Layout(tensor.dtype, int(tensor.storage_offset()), tensor.shape, tensor.stride())

    def over(self, storage: torch.UntypedStorage) -> torch.Tensor:
        view = torch.empty(0, dtype=self.dtype, device="cpu")
        return view.set_(storage, self.offset, self.shape, self.strides)


@dataclass(slots=True)
class _Mirror:
    # Removes this entry when the device's storage goes.
    watch: "weakref.ref[torch.UntypedStorage]"
    size: int
    are_guessed: bool = False
    host: torch.UntypedStorage | None = None
    # Most guesses are never looked at, so each is made when it is first needed.
    pending: tuple[_Layout, Guess] | None = None

    def storage(self) -> torch.UntypedStorage:
        if self.host is None:
            self.host = torch.zeros(self.size, dtype=torch.uint8, device="cpu").untyped_storage()
        if self.pending is not None:
            (layout, guess), self.pending = self.pending, None
            layout.over(self.host).copy_(guess())
        return self.host


class Mirrors:
    def __init__(self) -> None:
        self._by_storage: dict[int, _Mirror] = {}
        self._bytes = 0

    def has(self, tensor: torch.Tensor) -> bool:
        return _key(tensor) in self._by_storage or tensor.numel() == 0

    def is_guessed(self, tensor: torch.Tensor) -> bool:
        mirror = self._by_storage.get(_key(tensor))
        return mirror.are_guessed if mirror else tensor.numel() > 0

    def can_hold(self, tensor: torch.Tensor) -> bool:
        limit = _LIMITS.get(tensor.dtype, -1)
        # This comes first, since a storage that Python has seen has one more reference, and
        # autograd adds gradients in place only where there is no other.
        if tensor.layout != torch.strided or tensor.nbytes > limit:
            return False
        if _key(tensor) in self._by_storage:
            return True
        size = tensor.untyped_storage().nbytes()
        return bool(size <= min(limit, max(_ALWAYS_KEPT, _BUDGET - self._bytes)))

    def read(self, tensor: torch.Tensor) -> torch.Tensor:
        """A view of the mirror, for a tensor that `has` one."""
        if tensor.numel() == 0:
            return torch.empty_like(tensor, device="cpu")
        return _Layout.of(tensor).over(self._by_storage[_key(tensor)].storage())

    def write(self, tensor: torch.Tensor, values: Values) -> None:
        if not self.can_hold(tensor):
            self.forget(tensor)
            return
        mirror = self._mirror_of(tensor)
        if _is_whole(tensor, mirror):
            mirror.are_guessed, mirror.pending = False, None
        mirror.are_guessed |= values.are_guessed
        _Layout.of(tensor).over(mirror.storage()).copy_(values.tensor)

    def write_guess(self, tensor: torch.Tensor, guess: Guess) -> None:
        """For a tensor that it `can_hold`."""
        mirror = self._mirror_of(tensor)
        if not _is_whole(tensor, mirror):
            self.write(tensor, Values(guess(), are_guessed=True))
            return
        mirror.are_guessed, mirror.pending = True, (_Layout.of(tensor), guess)

    def forget(self, tensor: torch.Tensor) -> None:
        self._remove(_key(tensor))

    def _remove(self, key: int) -> None:
        if (mirror := self._by_storage.pop(key, None)) is not None:
            self._bytes -= mirror.size

    def _mirror_of(self, tensor: torch.Tensor) -> _Mirror:
        key = _key(tensor)
        if key not in self._by_storage:
            storage = tensor.untyped_storage()
            watch = weakref.ref(storage, lambda _: self._remove(key))
            self._by_storage[key] = _Mirror(watch, storage.nbytes())
            self._bytes += storage.nbytes()
        return self._by_storage[key]


def _key(tensor: torch.Tensor) -> int:
    """A sparse tensor has no storage of its own, and so gets a key that no mirror has."""
    try:
        return int(torch._C._storage_address(tensor))
    except NotImplementedError:
        return 0


def _is_whole(tensor: torch.Tensor, mirror: _Mirror) -> bool:
    return bool(tensor.nbytes >= mirror.size)
