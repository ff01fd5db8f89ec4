"""Runs the training jobs again on a simulated copy of this card, and compares their peaks."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._base.sizes import MIB
from .._simulate.cards import Card
from .._simulate.machine import SIMULATED_GPU, simulated_machine
from .result import Result, Steps, summarise
from .training import Figures, figures_of

_PEAKS = ("peak_allocated", "peak_reserved")


def _peaks(jobs: Figures) -> Figures:
    return {name: {peak: job[peak] for peak in _PEAKS} for name, job in jobs.items()}


def _row(job: str, real: Figures, simulated: Figures, difference: Figures) -> str:
    row = f"{job:<18}"
    for peak in _PEAKS:
        row += f"{real[job][peak] // MIB:>8} /{simulated[job][peak] // MIB:>6}"
        row += f"{difference[job][peak]:>+8.1%}"
    return row


def _card_of(jobs: Steps) -> dict[str, Any] | None:
    return next((job.figures["card"] for job in jobs.values() if job.status == "ok"), None)


def _compare_peaks(jobs: Steps, real: Figures, simulated: Figures, card: dict[str, Any]) -> Result:
    difference = {
        job: {peak: simulated[job][peak] / real[job][peak] - 1 for peak in _PEAKS}
        for job in simulated
    }
    largest = max(abs(each) for job in difference.values() for each in job.values())
    table = [
        f"{'real / simulated':<18}{'MiB allocated':>16}{'MiB reserved':>24}",
        *(_row(job, real, simulated, difference) for job in simulated),
    ]
    figures = {
        "real": _peaks(real),
        "simulated": _peaks(simulated),
        "difference": difference,
        "largest_difference": largest,
        "card": card,
    }
    success = f"its peaks differ from this card's by at most {largest:.1%}"
    return summarise(jobs, success, table, figures)


def predict(real: Steps, train_in: Callable[[Sequence[str], Mapping[str, str]], Steps]) -> Result:
    """`real` is what the jobs gave on the card, and `train_in` repeats some in an environment."""
    if not SIMULATED_GPU.exists():
        return Result("skipped", f"{SIMULATED_GPU} is missing")
    jobs = {name: job.excused("on this card") for name, job in real.items()}
    simulated: Steps = {}
    if card := _card_of(real):
        with simulated_machine(Card(**card)) as machine:
            simulated = train_in(list(figures_of(real)), machine.environment)
    jobs |= {name: job.excused("on the simulated GPU") for name, job in simulated.items()}
    copy = _card_of(simulated)
    if card is None or copy is None:
        return summarise(jobs, success="")
    # Had PyTorch found the real card again, the peaks would agree and prove nothing.
    if copy["name"] == card["name"]:
        return Result("skipped", "this PyTorch did not use the simulated GPU")
    return _compare_peaks(jobs, figures_of(real), figures_of(simulated), copy)
