"""What a simulated run says about its card, its peak and its own limits."""

import collections
import itertools
import os
import signal
from collections.abc import Iterable, Iterator, Mapping

from .._base.sizes import MIB, format_size
from .cards import Card
from .changes import changes_worth_telling
from .report import Peak, ProcessReport
from .trial import Trial

# As many as fit a line.
_PLACES_SHOWN = 3
# Less than this for each step is more likely a list of losses than a danger.
_GROWTH_WORTH_SAYING = MIB


def describe(card: Card) -> str:
    if not card.context:
        return f"a card of {card.name}"
    # By the sound of the first letter.
    article = "an" if card.name[0] in "ahlr" else "a"
    sizes = f"{format_size(card.total)}, less {format_size(card.context)} for CUDA"
    return f"{article} {card.name} ({sizes})"


def spare(trial: Trial) -> str:
    return f"{format_size(trial.card.room - trial.peak.reserved)} to spare"


def warning(card: Card, has_real_saves: bool) -> str:
    saves = "Its saves are real." if has_real_saves else "None of your files will change."
    return (
        f"simulating {describe(card)}. No kernel runs, so the program's numbers mean nothing.\n"
        f"caulk: {saves} Online loggers are off, but it can still use the network."
    )


def how_it_failed(trial: Trial) -> str:
    if trial.unsupported:
        return f"used what the simulated GPU does not support: {', '.join(trial.unsupported)}"
    if trial.status < 0:
        return f"was ended by {signal.Signals(-trial.status).name}"
    return f"failed with status {trial.status}"


def verdict(trial: Trial) -> Iterator[str]:
    card = describe(trial.card)
    if trial.has_run_out:
        yield f"It does not fit {card}."
    elif trial.refused and not trial.peak.reserved:
        yield f"No answer: the program needs {trial.refused[0]}."
    elif not trial.has_succeeded or (trial.unsupported and not trial.peak.reserved):
        yield f"No answer: the program {how_it_failed(trial)}."
    elif not trial.peak.reserved:
        yield "No answer: the program put nothing on the GPU through PyTorch."
    elif trial.failures:
        yield f"It ran out of memory {_counted(trial.failures, 'time')} on {card}, but went on."
    else:
        yield f"It fits {card}, with {spare(trial)}."
    places = [(report, peak) for report in trial.reports for peak in report.peaks]
    for report, peak in places:
        where = f" {_place(report, peak, len(trial.reports) > 1)}" if len(places) > 1 else ""
        until = "" if trial.has_succeeded else " until then"
        in_use = "" if peak.allocated is None else f"{format_size(peak.allocated)} in tensors, "
        yield f"Peak{where}{until}: {in_use}{format_size(peak.reserved)} reserved."


def _place(report: ProcessReport, peak: Peak, has_others: bool) -> str:
    process = f"process {report.pid}" if report.rank is None else f"rank {report.rank}"
    return f"of {process} on GPU {peak.gpu}" if has_others else f"on GPU {peak.gpu}"


def uncounted(trial: Trial) -> list[str]:
    names = _distinct(name for each in trial.reports for name in each.uncounted)
    pairs = itertools.combinations(trial.reports, 2)
    return names + ["that processes share a GPU"] * any(itertools.starmap(_share_a_gpu, pairs))


def _share_a_gpu(one: ProcessReport, other: ProcessReport) -> bool:
    overlap = one.started_at < other.written_at and other.started_at < one.written_at
    return overlap and bool({each.gpu for each in one.peaks} & {each.gpu for each in other.peaks})


def guessed_lines(trial: Trial) -> collections.Counter[str]:
    return _summed(each.guessed_at for each in trial.reports)


def limits(trial: Trial) -> Iterator[str]:
    left_out = uncounted(trial)
    not_counted = f" Not counted: {', '.join(left_out)}." if left_out else ""
    yield f"This is a simulation: no kernel ran.{not_counted}"
    if (ranks := max((each.played_ranks or 0 for each in trial.reports), default=0)) > 1:
        yield f"Only rank 0 of {ranks} ran. The others were taken to be like it."
    if stopped := trial.stopped:
        yield f"It was stopped after {stopped.stopped_after}, so later work is not counted."
        if stopped.growth >= _GROWTH_WORTH_SAYING:
            yield f"Its memory was still growing, by {format_size(stopped.growth)} in the last one."
    if not all(each.tracks_values for each in trial.reports):
        yield "Values were not tracked: the GPU's memory read as zeros, which may change sizes."
    if guessed := guessed_lines(trial):
        count = "1 size or branch" if len(guessed) == 1 else f"{len(guessed)} sizes or branches"
        yield f"{count} depended on values, which were guessed: {_short(guessed)}."
    if read := _summed(each.numbers_read_at for each in trial.reports):
        yield f"Made-up numbers were read at {_short(read)}; what they decide is a guess too."


def side_effects(trial: Trial) -> Iterator[str]:
    if trial.refused:
        yield f"{refusal(trial)}."
    if trial.abandoned:
        yield f"Left idle in the background, and so ended: {_first_few(trial.abandoned)}."
    by_kind = changes_worth_telling(trial.changes or [])
    if deeds := [f"{kind} {_first_few(names)}" for kind, names in by_kind.items() if names]:
        yield f"None of your files changed. A real run would have {'; '.join(deeds)}."
    if trial.unsupported and (trial.reports or deeds):
        yield f"Not supported, and so refused: {', '.join(trial.unsupported)}."


def refusal(trial: Trial) -> str:
    launcher = trial.refused[0]
    return (
        f"It was not let run {launcher}, whose command would reach real GPUs and real files. "
        f"To simulate that command, start it without {launcher}, or put caulk inside it"
    )


def _summed(counts: Iterable[Mapping[str, int]]) -> collections.Counter[str]:
    return sum(map(collections.Counter, counts), collections.Counter())


def _short(lines: Iterable[str]) -> str:
    """Every line is named, since any one of them may be what makes the answer wrong."""
    return ", ".join(map(os.path.basename, lines))


def _first_few(names: list[str]) -> str:
    rest = len(names) - _PLACES_SHOWN
    return ", ".join(names[:_PLACES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")


def _distinct(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
