"""The cards that can be simulated."""

import contextlib
import re
from dataclasses import dataclass

from .._base.library import CaulkError
from .._base.sizes import GIB, MIB, parse_size

# PyTorch's public error messages show from 0.3 to 0.5 GiB outside its allocator on one card.
_CONTEXT = GIB // 2
# PyTorch's first request takes this much of a card.
_LEAST_ROOM = 2 * MIB
# Far beyond any card, and well within the addresses of a process.
_MOST_ROOM = 4096 * GIB


@dataclass(frozen=True)
class Card:
    """With the defaults it is an A100 but for its size, all of which the program may use."""

    name: str
    # What CUDA reports, which is less than the box says.
    total: int
    # The part of `total` that CUDA keeps for itself in each process.
    context: int = 0
    capability: str = "8.0"
    processors: int = 108

    @property
    def room(self) -> int:
        return self.total - self.context


def _card(name: str, gibibytes: float, capability: str, processors: int) -> Card:
    return Card(name, int(gibibytes * GIB), _CONTEXT, capability, processors)


# The totals are from public error messages. Where drivers differ, this has the smallest.
CARDS = (
    _card("t4", 14.56, "7.5", 40),
    _card("v100-16gb", 15.77, "7.0", 80),
    _card("v100-32gb", 31.73, "7.0", 80),
    _card("a10g", 22.07, "8.6", 80),
    _card("l4", 21.96, "8.9", 58),
    _card("l40s", 44.39, "8.9", 142),
    _card("a100-40gb", 39.38, "8.0", 108),
    _card("a100-80gb", 79.15, "8.0", 108),
    _card("h100", 79.11, "9.0", 132),
    _card("h200", 139.72, "9.0", 132),
    _card("b200", 178.35, "10.0", 148),
    _card("rtx2080ti", 10.57, "7.5", 68),
    _card("rtx3060", 11.63, "8.6", 28),
    _card("rtx3080", 9.77, "8.6", 68),
    _card("rtx3090", 23.57, "8.6", 82),
    _card("rtx4060ti-16gb", 15.58, "8.9", 34),
    _card("rtx4070", 11.60, "8.9", 46),
    _card("rtx4080", 15.58, "8.9", 76),
    _card("rtx4090", 23.52, "8.9", 128),
    _card("rtx5090", 31.36, "12.0", 170),
    _card("rtx-a6000", 47.40, "8.6", 84),
    _card("rtx6000-ada", 47.38, "8.9", 142),
    _card("rtx-pro-6000", 94.97, "12.0", 188),
)


class UnknownCardError(ValueError):
    pass


def _plain(name: str) -> str:
    """So that `NVIDIA GeForce RTX 4090`, `rtx_4090` and `4090` are one card."""
    return re.sub(r"nvidia|geforce|tesla|rtx|sxm\d?|pcie|hbm\de?|(?<=\d)gi?b?$|[\W_]", "", name)


def parse_card(text: str) -> Card:
    """By its size or by its name."""
    text = text.strip()
    with contextlib.suppress(CaulkError):
        room = parse_size(text)
        if _LEAST_ROOM <= room <= _MOST_ROOM:
            return Card(text, room)
        # A bare number, such as 4090, may be a name.
        if not text.isdigit():
            raise UnknownCardError(f"a simulated card has from 2MiB to 4TiB, not '{text}'")
    return card_named(text)


def card_named(text: str) -> Card:
    wanted = _plain(text.strip().lower())
    for card in CARDS:
        # A name may carry the size on the box, as nvidia-smi's do.
        sizes = range(card.total // GIB, card.total // GIB + 5)
        if re.fullmatch(f"{_plain(card.name)}(({'|'.join(map(str, sizes))})(gb)?)?", wanted):
            return card
    if sized := [
        card.name for card in CARDS if _plain(card.name.rpartition("-")[0]) == wanted != ""
    ]:
        raise UnknownCardError(f"say which {text.strip()}: {' or '.join(sized)}")
    names = ", ".join(card.name for card in CARDS)
    raise UnknownCardError(f"'{text}' is neither a size, such as 24GiB, nor one of: {names}")
