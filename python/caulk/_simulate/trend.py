"""How a loop's memory changes from one step to the next."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

# Less than this in each step is a list of losses, at 512 bytes each, and no danger.
_LEAST_GROWTH = 64 << 10
# PyTorch counts the blocks above this size apart from the rest.
_LEAST_LARGE_BLOCK = 1 << 20
# Sizes that differ by less than this share are alike: logging and rounding do as much.
_ALIKE = 0.01


def spread_of(sizes: list[int]) -> float:
    """The share by which the smallest is less than the largest, or 0 if they are alike."""
    spread = 1 - min(sizes) / max(sizes) if any(sizes) else 0
    return spread if spread > _ALIKE else 0


@dataclass(frozen=True)
class StepEnd:
    in_use: int
    blocks: int
    # A batch of another size moves `in_use` by more than a leak adds, but hardly these two.
    in_small_blocks: int
    large_blocks: int
    # These two are from the start of the program.
    peak: int
    requested: int
    has_evaluated: bool = False


class Trend:
    """It compares the last third of the steps with the third before. The first sets things up."""

    def __init__(self) -> None:
        self._ends: list[StepEnd] = []

    def add(self, end: StepEnd) -> None:
        self._ends.append(end)

    @property
    def steps(self) -> int:
        return len(self._ends)

    def rise(self) -> int:
        """Bytes a step, of what is kept or of the peak. Steps of random sizes often have some."""
        return max(self._rise_of_floor(), self._rise_of_peak())

    def steady_rise(self) -> int:
        """The rise that chance does not explain."""
        earlier, later = self._thirds()
        if not earlier:
            return 0
        steps = list(pairwise(earlier + later))
        keeps_more = min(each.blocks for each in later) > min(each.blocks for each in earlier)
        keeps_more |= all(one.in_use < following.in_use for one, following in steps)
        peaks_higher = len(steps) > 1 and all(one.peak < following.peak for one, following in steps)
        return max(self._rise_of_floor() * keeps_more, self._rise_of_peak() * peaks_higher)

    def spread(self, last: int | None = None) -> float:
        """Of what the steps asked for in all: the `last` few, or the last two thirds."""
        first = max(1, self.steps // 3 - 1) if last is None else -last - 1
        steps = pairwise(self._ends[first:])
        return spread_of(
            [end.requested - start.requested for start, end in steps if not end.has_evaluated]
        )

    def _thirds(self) -> tuple[list[StepEnd], list[StepEnd]]:
        third = self.steps // 3
        return (self._ends[-2 * third : -third], self._ends[-third:]) if third else ([], [])

    def _rise_of_floor(self) -> int:
        return max(
            self._rise_of(lambda end: end.in_use),
            self._rise_of(lambda end: end.in_small_blocks),
            self._rise_of(lambda end: end.large_blocks * _LEAST_LARGE_BLOCK),
        )

    def _rise_of(self, level: Callable[[StepEnd], int]) -> int:
        earlier, later = (list(map(level, third)) for third in self._thirds())
        latest = earlier[-1:] + later
        if not earlier or max(latest) - min(latest) < _LEAST_GROWTH:
            return 0
        rise = (min(later) - min(earlier)) // len(later)
        return rise if rise >= _LEAST_GROWTH else 0

    def _rise_of_peak(self) -> int:
        earlier, later = self._thirds()
        if not earlier:
            return 0
        rise = later[-1].peak - earlier[-1].peak
        return rise // len(later) if rise > _ALIKE * later[-1].peak else 0
