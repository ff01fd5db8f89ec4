"""Compares the adapter with the allocator interface of a PyTorch that is newer than it."""

import re
from collections import Counter
from pathlib import Path

from .._base.library import SOURCES

# The adapter's base class. What it overrides rests on hooks and records that the adapter does not
# have, so the adapter must override it again. Other methods have defaults that suit any allocator.
_BASE = "torch/csrc/cuda/CUDAPluggableAllocator.h"
# The methods that are right as the base class has them.
_INHERITED = Counter(["initialized", "isEnabled", "getExpandableSegmentSizes"])

_COMMENT = re.compile(r"//.*|/\*[\s\S]*?\*/")
_OVERRIDE = re.compile(
    r"(?<![~\w])(\w+)\s*\((?:[^();{}]|\{[^{}]*\}|\([^()]*\))*\)[\s\w]*?\b(?:override|CAULK_OVERRIDE_SINCE\w+)"
)


def _overrides_in(header: Path) -> Counter[str]:
    return Counter(_OVERRIDE.findall(_COMMENT.sub("", header.read_text(errors="replace"))))


def missing_from_adapter(include: Path) -> list[str]:
    """Counting each name catches a new overload too."""
    if not (include / _BASE).exists():
        return [_BASE]
    own = _overrides_in(SOURCES / "allocator/torch/adapter/adapter.hpp")
    return sorted(_overrides_in(include / _BASE) - own - _INHERITED)
