"""Compares simulated bytes with real ones."""

import statistics
from dataclasses import dataclass

from common import print_table

MIB = 1 << 20
# The aim for the median error.
CLOSE = 0.03


@dataclass(frozen=True)
class Comparison:
    real: float
    simulated: float

    @property
    def error(self) -> float:
        """It is negative where the simulation says too little, which is the unsafe side."""
        return self.simulated / self.real - 1

    def cells(self) -> list[str]:
        return [f"{self.real / MIB:,.1f}", f"{self.simulated / MIB:,.1f}", f"{self.error:+.1%}"]


def print_summary(caption: str, groups: dict[str, list[Comparison]]) -> None:
    header = ["", "Rows", "Median error", "Worst", f"Within {CLOSE:.0%}"]
    header += ["Real less simulated, MiB: least, median, most", "In % of simulated"]
    print_table(caption, header, ([name, *_summary(each)] for name, each in groups.items() if each))


def _summary(comparisons: list[Comparison]) -> list[str]:
    errors = [abs(each.error) for each in comparisons]
    return [
        str(len(errors)),
        f"{statistics.median(errors):.1%}",
        f"{max(errors):.1%}",
        f"{sum(error <= CLOSE for error in errors) / len(errors):.0%}",
        _spread([(each.real - each.simulated) / MIB for each in comparisons]),
        _spread([100 * (each.real / each.simulated - 1) for each in comparisons]),
    ]


def _spread(values: list[float]) -> str:
    return ", ".join(f"{pick(values):+.1f}" for pick in (min, statistics.median, max))
