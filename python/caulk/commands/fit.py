"""`caulk fit`: the largest number that fits, under Caulk and under PyTorch's allocator."""

import json
import os
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .._allocator.options import VARIABLES
from .._base.library import CaulkError, say, write_error
from .._base.settings import Settings, Simulation
from .._base.sizes import format_size
from .._simulate import wording
from .._simulate.cards import Card
from .._simulate.search import SizeSearch
from .._simulate.trial import Trial, run_trial
from . import simulation
from .parser import Parser, whole_number

# The first step makes the optimizer's state, the second is the first to run beside it, and the
# third starts from the cache that a whole step leaves.
_STEPS = 3
# One is no place to start, since batch normalization refuses it.
_FIRST = 2
# A number that has grown this many times over with no effect will never have one.
_GROWTH_WITHOUT_EFFECT = 16
# Enough for a traceback, but not for all that the program printed before it.
_ERROR_LINES_SHOWN = 60
# Snapshots are written there in the shadow, and so are dropped with it.
_UNSEEN_OUTPUT = Path(tempfile.gettempdir(), f".caulk-fit-{os.getpid()}")
_ALLOCATORS = {"caulk": "Caulk", "pytorch": "PyTorch's allocator"}
_EXAMPLE = "caulk fit --card 24GiB -- python train.py --batch {}"


@dataclass
class _Fit:
    """One allocator's search."""

    program: Sequence[str]
    card: Card
    request: Simulation
    allocator: str
    # Only multiples of this are tried.
    unit: int
    trials: dict[int, Trial] = field(default_factory=dict)
    largest: int | None = None

    def search(self, first: int) -> "_Fit":
        units = SizeSearch(self.card.room).largest(
            lambda units: self._need_of(units * self.unit), max(1, first // self.unit)
        )
        self.largest = units and units * self.unit
        return self

    @property
    def deciding_trial(self) -> Trial:
        return self.trials[self.largest or self.unit]

    def _need_of(self, number: int) -> int | None:
        started_at = time.monotonic()
        trial = self.trials[number] = self._try(number)
        result = "does not fit"
        if not trial.is_too_large:
            result = f"fits, in {format_size(trial.peak.reserved)}"
        seconds = time.monotonic() - started_at
        say(f"{number} under {_ALLOCATORS[self.allocator]}: {result} ({seconds:.0f} s)")
        if trial.is_too_large:
            return None
        self._check_effect(number)
        # Idle cache would bend the line, and Caulk gives it up when it must.
        is_reserved_needed = self.allocator == "pytorch" or trial.peak.allocated is None
        return trial.peak.reserved if is_reserved_needed else trial.peak.allocated

    def _try(self, number: int) -> Trial:
        with tempfile.TemporaryFile() as log:
            command = [each.replace("{}", str(number)) for each in self.program]
            settings = Settings(self.allocator == "caulk", _UNSEEN_OUTPUT)
            trial = run_trial(
                command, settings, self.card, self.request, keeps_recordings=False, log=log
            )
            if trial.has_answer and not trial.has_fallen_back:
                return trial
            log.seek(0)
            last_lines = log.read().decode(errors="replace").splitlines()[-_ERROR_LINES_SHOWN:]
        write_error("".join(f"{line}\n" for line in last_lines + trial.clues))
        if trial.has_answer:
            raise CaulkError(
                "Caulk's allocator could not be used, so there is no answer for it. For PyTorch's, "
                f"use: caulk run --simulate {self.card.name} --allocator pytorch"
            )
        if trial.refused:
            raise CaulkError(wording.refusal(trial))
        if trial.has_succeeded:
            raise CaulkError(f"with {number}, the program put nothing on the GPU through PyTorch")
        raise CaulkError(
            f"with {number}, the program {wording.how_it_failed(trial)}. "
            "That was not for lack of memory, so the search stops"
        )

    def _check_effect(self, number: int) -> None:
        work = _work(self.trials[number])
        same = [each for each, trial in self.trials.items() if _work(trial) == work]
        if number >= _GROWTH_WITHOUT_EFFECT * min(same):
            raise CaulkError(
                f"{min(same)} and {number} both fit, and allocate exactly the same, so there is no "
                "largest number. Either {} sets no size, or the data has no more to give"
            )


def _work(trial: Trial) -> tuple[int, int]:
    return sum(each.requested for each in trial.reports), trial.peak.reserved


def _parser() -> Parser:
    parser = Parser(
        "caulk fit [OPTIONS] -- PROGRAM [ARGUMENT...]",
        "Find the largest batch that fits a card, with no GPU",
        f"Put {{}} where the number goes:\n  {_EXAMPLE}",
    )
    simulation.add_options(parser, "--card", "the card, which is required", _STEPS)
    parser.option("--multiple-of N", "try only multiples of N", 1, type=whole_number())
    parser.flag("--json", "print one JSON object, with sizes in bytes")
    return parser


def main(words: Sequence[str]) -> int:
    parser = _parser()
    given, program = parser.parse_with_program(words)
    card, unit = given.card, given.multiple_of
    if card is None:
        parser.error("--card is required")
    if not any("{}" in each for each in program):
        parser.error(f"give a command after --, with {{}} for the number, as in: {_EXAMPLE}")
    parser.check_caulk_conf()
    simulation.begin(card, has_real_saves=False)
    request = Simulation(given.gpus or 1, given.steps, stops_at_failure=True)
    caulk = _Fit(program, card, request, "caulk", unit).search(_FIRST)
    pytorch = _Fit(program, card, request, "pytorch", unit).search(caulk.largest or unit)
    if given.json:
        print(json.dumps(_as_json(caulk, pytorch), indent=2))
    else:
        write_error("\n")
        trial = caulk.deciding_trial
        limits = [*wording.limits(trial), *wording.side_effects(trial)]
        print(*_answer(caulk, pytorch), "", *limits, sep="\n")
    return 0 if caulk.largest else 1


def _as_json(caulk: _Fit, pytorch: _Fit) -> dict[str, object]:
    trial = caulk.deciding_trial
    guessed = wording.guessed_lines(trial)
    return {
        "card": caulk.card.name,
        "room": caulk.card.room,
        "largest": caulk.largest,
        "peak_reserved": trial.peak.reserved if caulk.largest else None,
        "peak_allocated": trial.peak.allocated if caulk.largest else None,
        "largest_with_pytorch": pytorch.largest,
        "guesses": len(guessed),
        "guessed_at": list(guessed),
        "not_counted": wording.uncounted(trial),
        "runs": len(caulk.trials) + len(pytorch.trials),
    }


def _answer(caulk: _Fit, pytorch: _Fit) -> Iterator[str]:
    card = wording.describe(caulk.card)
    # The words around the braces are the only sign of what the number is.
    place = next(index for index, each in enumerate(caulk.program) if "{}" in each)
    before = " ".join(caulk.program[: place + 1]).partition("{}")[0]
    noun = "Batch " if re.search(r"(batch|\bbs\b|\bbsz\b)[\w.-]*[ =]$", before, re.I) else ""
    if caulk.largest:
        margin, following = wording.spare(caulk.deciding_trial), caulk.largest + caulk.unit
        yield f"{noun}{caulk.largest} fits {card}, with {margin}; {following} does not."
    else:
        yield f"Not even {noun.lower()}{caulk.unit} fits {card}."
        yield f"To see why, run it with {caulk.unit} under: caulk run --simulate {caulk.card.name}"
    # With one of PyTorch's variables set, it is not the default that was tried.
    is_tuned = next(filter(None, map(os.environ.get, VARIABLES)), None)
    peer = f"PyTorch's allocator and {is_tuned}" if is_tuned else "PyTorch's default allocator"
    if pytorch.largest:
        yield f"With {peer}, {pytorch.largest} fits{' too' * (pytorch.largest == caulk.largest)}."
    elif caulk.largest:
        yield f"With {peer}, not even {caulk.unit} fits."
