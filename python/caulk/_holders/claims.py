"""Gives each storage to the first name that claims it, and adds up the names."""

import collections
import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field

from .paths import Kind, Path
from .table import Through
from .tensors import Piece


@dataclass
class Holding:
    """What one name keeps on one GPU, in one way."""

    through: Through
    largest: Piece
    # The way to the largest piece, less whatever differs on the ways to the others.
    path: Path
    bytes: int = 0
    addresses: list[int] = field(default_factory=list)

    def add(self, piece: Piece, path: Path) -> None:
        self.bytes += piece.bytes
        self.addresses.append(piece.address)
        if piece.bytes > self.largest.bytes:
            self.largest, self.path, path = piece, path, self.path
        self.add_path(path)

    def add_path(self, other: Path) -> None:
        self.path = self.path.in_common_with(other)

    @property
    def kind(self) -> Kind:
        if self.path.kind != "variable":
            return self.path.kind
        # A list of layers is no collection of what the layers have.
        steps = list(itertools.takewhile(lambda s: not s.is_into_module, self.path.steps[::-1]))
        has_many = any(step.is_item and step.key is None for step in steps)
        return "collection" if has_many or (steps and steps[0].is_item) else "variable"


class Claims:
    def __init__(self) -> None:
        self._claimed: dict[int, Holding] = {}
        self._holdings: dict[object, Holding] = {}

    def claim(self, pieces: Iterable[Piece], path: Path, through: Through) -> None:
        variable = path.variable
        scope = (variable.files, variable.function) if variable and variable.function else None
        for piece in pieces:
            key = (path.pattern, scope, path.kind, piece.device, through)
            holding = self._holdings.get(key)
            if piece.address in self._claimed:
                # Slices of one storage go by the name of them all, and not by the first one's.
                if self._claimed[piece.address] is holding:
                    holding.add_path(path)
                continue
            if holding is None:
                holding = self._holdings[key] = Holding(through, piece, path)
            self._claimed[piece.address] = holding
            holding.add(piece, path)

    def has_claimed(self, piece: Piece) -> bool:
        return piece.address in self._claimed

    def largest_first(self) -> list[Holding]:
        return sorted(self._holdings.values(), key=lambda holding: -holding.bytes)

    def bytes_by_device(self) -> collections.Counter[int]:
        totals: collections.Counter[int] = collections.Counter()
        for holding in self._holdings.values():
            totals[holding.largest.device] += holding.bytes
        return totals
