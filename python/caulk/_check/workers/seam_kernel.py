"""A Triton kernel for seam.py. Triton asks the driver about each pointer before it launches one."""

from typing import Any

import triton
import triton.language as tl

_BLOCK = 1024


@triton.jit  # type: ignore[untyped-decorator]
def _reflect(elements: tl.tensor, size: tl.constexpr) -> None:
    places = elements + tl.program_id(0) * size + tl.arange(0, size)
    tl.store(places, 9 - tl.load(places))


def reflect(tensor: Any) -> Any:
    _reflect[(tensor.numel() // _BLOCK,)](tensor, _BLOCK)
    return tensor
