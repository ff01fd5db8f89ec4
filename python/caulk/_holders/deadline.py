"""Bounds the time that a survey takes from the job."""

import contextlib
import functools
import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from .._base.library import say

_Item = TypeVar("_Item")

# Enough for the heap of a large training job, and little beside the time to write its snapshot.
USUAL_SECONDS = 2.0


@functools.cache
def seconds_for_names() -> float:
    """How long the search for one snapshot's names may take."""
    text = os.environ.get("CAULK_NAMES_SECONDS") or str(USUAL_SECONDS)
    with contextlib.suppress(ValueError):
        if float(text) > 0:
            return float(text)
    say(f"ignoring CAULK_NAMES_SECONDS, since {text!r} is not a number above 0")
    return USUAL_SECONDS


@dataclass
class Deadline:
    end: float
    clock: Callable[[], float]
    has_cut: bool = False

    @staticmethod
    def after(seconds: float, clock: Callable[[], float] = time.monotonic) -> "Deadline":
        return Deadline(clock() + seconds, clock)

    def share(self, fraction: float) -> "Deadline":
        """An earlier deadline, for work that must leave time for what follows it."""
        return Deadline.after((self.end - self.clock()) * fraction, self.clock)

    def extended(self, seconds: float) -> "Deadline":
        return Deadline(self.end + seconds, self.clock)

    def has_passed(self) -> bool:
        """Ask only with work left to do, since a yes is taken to mean that some was dropped."""
        self.has_cut = self.has_cut or self.clock() > self.end
        return self.has_cut

    def bound(self, items: Iterable[_Item]) -> Iterator[_Item]:
        for item in items:
            if self.has_passed():
                return
            yield item
