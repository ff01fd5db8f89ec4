"""Which process of its job this is."""

import os
from typing import Any


def as_notes() -> dict[str, Any]:
    local_rank = _number_in("LOCAL_RANK", default=0)
    return {
        "local_rank": local_rank,
        "local_ranks": _number_in("LOCAL_WORLD_SIZE", default=local_rank + 1),
    }


def _number_in(variable: str, default: int) -> int:
    text = os.environ.get(variable, "")
    return int(text) if text.isdecimal() else default
