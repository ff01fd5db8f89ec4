"""What the job's optimizers train, and how much state they have or will get."""

from collections.abc import Callable, Iterator
from typing import Any

import torch

from . import inert, tensors

_Group = dict[str, Any]


def _is_set(group: _Group, option: str) -> bool:
    value = dict.get(group, option)
    return inert.is_a(value, (int, float)) and value != 0


# For each of PyTorch's optimizers, how many tensors of a parameter's size it keeps for one.
_COPIES: dict[str, Callable[[_Group], int]] = {
    **dict.fromkeys(("Adam", "AdamW"), lambda group: 2 + _is_set(group, "amsgrad")),
    **dict.fromkeys(("Adadelta", "Adamax", "NAdam", "RAdam", "Rprop", "SparseAdam"), lambda _: 2),
    **dict.fromkeys(("Adagrad", "ASGD", "Muon"), lambda _: 1),
    "RMSprop": lambda group: 1 + _is_set(group, "momentum") + _is_set(group, "centered"),
    "SGD": lambda group: _is_set(group, "momentum"),
}


class Optimizers:
    def __init__(self) -> None:
        # By the identity of their groups, which a wrapper may share with what it wraps.
        self._optimizers: dict[int, object] = {}
        self._parameters: dict[int, object] = {}

    def __bool__(self) -> bool:
        return bool(self._optimizers)

    def add(self, optimizer: object) -> None:
        groups = dict.get(inert.attributes(optimizer), "param_groups")
        if type(groups) is list and (id(groups) not in self._optimizers or _copies_rule(optimizer)):
            self._optimizers[id(groups)] = optimizer
            self._parameters.update((id(each), each) for each, _ in _parameters_of(optimizer))

    def leave_out(self, parameter: object) -> bool:
        return bool(self) and id(parameter) not in self._parameters

    def main_class(self) -> str:
        def size(optimizer: object) -> int:
            return sum(_bytes_of(each) for each, _ in _parameters_of(optimizer))

        return inert.class_name(type(max(self._optimizers.values(), key=size))) if self else ""

    def trained_bytes(self) -> int:
        return sum(map(_bytes_of, filter(tensors.is_trained, self._parameters.values())))

    def trained_addresses(self) -> set[int]:
        trained = filter(tensors.is_trained, self._parameters.values())
        return {piece.address for each in trained for piece in _pieces_in(each)}

    def state_bytes(self) -> int | None:
        sizes = list(map(_state_bytes_of, self._optimizers.values()))
        return None if None in sizes else sum(filter(None, sizes))


def _copies_rule(optimizer: object) -> Callable[[_Group], int] | None:
    name = inert.class_name(type(optimizer))
    return _COPIES.get(name) if type(optimizer) is vars(torch.optim).get(name) else None


def _parameters_of(optimizer: object) -> Iterator[tuple[Any, _Group]]:
    for group in list(inert.attributes(optimizer)["param_groups"]):
        members = dict.get(group, "params") if inert.is_a(group, dict) else None
        if type(members) is list:
            yield from ((each, group) for each in members if inert.is_a(each, torch.Tensor))


def _state_bytes_of(optimizer: object) -> int | None:
    state = dict.get(inert.attributes(optimizer), "state")
    entries = list(dict.items(state)) if state is not None and inert.is_a(state, dict) else []
    present = {
        id(parameter): sum(map(_bytes_of, list(dict.values(entry))))
        for parameter, entry in entries
        if inert.is_a(entry, dict)
    }
    copies = _copies_rule(optimizer)
    if copies is None:
        return sum(present.values()) or None
    return sum(
        max(present.get(id(each), 0), copies(group) * _bytes_of(each) * tensors.is_trained(each))
        for each, group in _parameters_of(optimizer)
    )


def _pieces_in(tensor: Any) -> Iterator[tensors.Piece]:
    return (piece for part in tensors.parts_of(tensor) for piece in tensors.pieces_of(part))


def _bytes_of(value: object) -> int:
    return sum(piece.shown for piece in _pieces_in(value)) if inert.is_a(value, torch.Tensor) else 0
