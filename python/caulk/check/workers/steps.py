"""A worker's side of `process.run_steps`."""

import json
import traceback
from collections.abc import Callable, Iterable
from dataclasses import asdict

from ..outcome import Outcome


class SkippedError(Exception):
    """Says why the step cannot run on this machine."""


def _attempt(take: Callable[[str], Outcome], step: str) -> Outcome:
    try:
        return take(step)
    except SkippedError as reason:
        return Outcome("skipped", str(reason))
    except Exception as error:
        traceback.print_exc()
        return Outcome("failed", f"{type(error).__name__}: {str(error).strip()}".splitlines()[0])


def take_steps(take: Callable[[str], Outcome], steps: Iterable[str]) -> None:
    for step in steps:
        outcome = _attempt(take, step)
        # On a line of its own, whatever a library has printed; and at once, as the next may crash.
        print(f"\n{json.dumps(asdict(outcome))}", flush=True)
        if outcome.status == "failed":
            return
