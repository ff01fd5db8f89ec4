"""Gives each storage to the first name that claims it, and adds up the names."""

import collections
from collections.abc import Iterable
from dataclasses import dataclass

from .paths import Path
from .table import Holder, SourceLine, Through
from .tensors import Piece


@dataclass
class Account:
    """What one name keeps on one GPU, in one way."""

    through: Through
    largest: Piece
    # The way to the largest piece, and whether it is the way to them all.
    path: Path
    has_one_path: bool = True
    bytes: int = 0
    pieces: int = 0

    def add_path(self, path: Path) -> None:
        self.has_one_path &= path.exact == self.path.exact

    def as_holder(self, kept_at: SourceLine | None) -> Holder:
        path = self.path
        return Holder(
            name=path.name if self.has_one_path else "".join(path.pattern),
            bytes=self.bytes,
            device=self.largest.device,
            through=self.through,
            tensors=self.pieces,
            shape=self.largest.shape,
            dtype=str(self.largest.dtype).removeprefix("torch."),
            function=path.code.co_name if path.code and path.is_local else None,
            module=path.module,
            kept_at=kept_at,
        )


class Ledger:
    def __init__(self) -> None:
        self._claimed: dict[int, Account] = {}
        self._accounts: dict[object, Account] = {}

    def claim(self, pieces: Iterable[Piece], path: Path, through: Through) -> None:
        for piece in pieces:
            key = (path.pattern, path.code if path.is_local else None, piece.device, through)
            account = self._accounts.get(key)
            if piece.address in self._claimed:
                # Slices of one storage go by the name of them all, and not by the first one's.
                if self._claimed[piece.address] is account:
                    account.add_path(path)
                continue
            if account is None:
                account = self._accounts[key] = Account(through, piece, path)
            self._claimed[piece.address] = account
            account.add_path(path)
            account.bytes += piece.bytes
            account.pieces += 1
            if piece.bytes > account.largest.bytes:
                account.largest, account.path = piece, path

    def has_claimed(self, piece: Piece) -> bool:
        return piece.address in self._claimed

    def largest_first(self) -> list[Account]:
        return sorted(self._accounts.values(), key=lambda account: -account.bytes)

    def bytes_by_device(self) -> collections.Counter[int]:
        totals: collections.Counter[int] = collections.Counter()
        for account in self._accounts.values():
            totals[account.largest.device] += account.bytes
        return totals
