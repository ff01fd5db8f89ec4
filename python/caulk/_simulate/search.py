"""Finds the largest number that fits, in few tries. It assumes that all below it fit too."""

import math
from collections.abc import Callable

# Each try may build a batch of that size on the host, so none is far beyond one that fitted.
_MOST_GROWTH = 16
# Where a line that is drawn through two peaks misses, it is by about one part in this many.
_USUAL_MISS = 50
# After so many tries near an estimate, it is given up for bisection.
_MOST_MISSES = 3


class SizeSearch:
    def __init__(self, room: int) -> None:
        self._room = room
        # The bytes that each number needed, of those that fitted, which come in rising order.
        self._fits: list[tuple[int, int]] = []
        self._too_large: int | None = None
        # The tries since an estimate proved wrong.
        self._misses = 0

    def largest(self, need_of: Callable[[int], int | None], first: int) -> int | None:
        """`need_of` gives the bytes that a number needs, or None if it does not fit."""
        number = first
        while True:
            if (need := need_of(number)) is None:
                self._too_large = number
            else:
                self._fits.append((number, need))
            low = self._fits[-1][0] if self._fits else 0
            if self._too_large == low + 1:
                return low or None
            number = self._next(low, self._estimate() or first)

    def _estimate(self) -> int | None:
        """Where the line through the last two peaks meets the card's size."""
        if len(self._fits) < 2:
            return None
        (earlier, earlier_need), (later, need) = self._fits[-2:]
        if need <= earlier_need:
            return later * _MOST_GROWTH
        more = (self._room - need) * (later - earlier) // (need - earlier_need)
        return min(later + more, later * _MOST_GROWTH)

    def _next(self, low: int, estimate: int) -> int:
        high = self._too_large
        if estimate > low and (high is None or estimate < high):
            # Growth that was cut short is no estimate, so its neighbours are not worth a try.
            self._misses = _MOST_MISSES if estimate == low * _MOST_GROWTH else 0
            return estimate
        # The answer is most often next to the estimate, so the strides away from it start small.
        stride = max(1, estimate * self._misses**2 // _USUAL_MISS)
        self._misses += 1
        if high is None:
            return low + stride
        middle = max(low + 1, math.isqrt(max(1, low) * high))
        if self._misses > _MOST_MISSES or estimate > high + stride:
            return middle
        return min(low + stride, middle) if estimate <= low else max(high - stride, middle)
