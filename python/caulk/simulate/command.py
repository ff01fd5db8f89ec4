"""`caulk run --simulate` and `caulk fit`, once tools/cli/simulation.cpp has read their options."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._library import CaulkError, say, write_error
from . import fit, wording
from .cards import Card, UnknownCardError, card_named
from .machine import SIMULATED_GPU
from .settings import Request
from .shadow import SUPERVISOR
from .trial import Trial, run_trial

_BAD_INPUT = 2
# As a shell reports a program that a signal has ended.
_SIGNALLED = 128


def main(encoded: str, *program: str) -> int:
    options: dict[str, Any] = json.loads(encoded)
    # Exceptions, unlike the default, let the temporary folders go.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda number, _: sys.exit(_SIGNALLED + number))
    try:
        if not (SIMULATED_GPU.exists() and SUPERVISOR.exists()):
            raise CaulkError("the simulated GPU has not been built; run ./dev build")
        name, room = options["card"], options["room"]
        card = Card(name, room) if room else card_named(name)
        request = Request(**options["request"])
        say(wording.warning(card, request.has_real_saves))
        if "fit" in options:
            return fit.main(program, card, request, **options["fit"])
        return _run(program, card, request)
    except (CaulkError, UnknownCardError) as error:
        say(str(error))
        return _BAD_INPUT
    except KeyboardInterrupt:
        return _SIGNALLED + signal.SIGINT


def _run(program: Sequence[str], card: Card, request: Request) -> int:
    trial = run_trial(program, card, request, Path(os.environ["CAULK_RUN_FOLDER"]))
    verdict = list(wording.verdict(trial))
    if trial.outcomes and not trial.uses_caulk and os.environ["CAULK_RUN_ALLOCATOR"] == "caulk":
        verdict.append("That is under PyTorch's allocator, since Caulk's could not be used.")
    has_answer = trial.has_run_out or (trial.has_succeeded and trial.peak.reserved)
    paragraphs = ["\n".join(each) for each in ([] if has_answer else trial.clues, verdict) if each]
    limits = [*(wording.limits(trial) if trial.outcomes else ()), *wording.side_effects(trial)]
    if limits:
        paragraphs += ["\n".join(limits)]
    write_error("".join(f"\n{each}\n" for each in paragraphs))
    if trial.has_succeeded or trial.has_run_out:
        for path in _last_snapshots(trial):
            write_error("\n")
            diagnose = [os.environ["CAULK_RUN_COMMAND"], "diagnose", "--brief", str(path)]
            subprocess.run(diagnose, stdout=sys.stderr, check=False)
    if trial.has_succeeded:
        return 0
    return _SIGNALLED - trial.status if trial.status < 0 else trial.status or 1


def _last_snapshots(trial: Trial) -> list[Path]:
    """Of the processes that ran out of memory, or else of all."""
    folder = Path(os.environ["CAULK_RUN_FOLDER"])
    failed = [each for each in trial.outcomes if each.failures and trial.has_run_out]
    paths: list[Path] = []
    for outcome in failed or (each for each in trial.outcomes if each.peaks):
        pattern = f"*pid{outcome.pid}-{'*oom' if failed else 'exit'}.pickle"
        paths += sorted(folder.glob(pattern), key=lambda path: path.stat().st_mtime_ns)[-1:]
    return paths
