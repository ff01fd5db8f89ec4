"""A worker's side of `process.run_steps`."""

import json
import traceback
from collections.abc import Callable, Iterable
from dataclasses import asdict

from ..result import Result


class SkippedError(Exception):
    """Says why the step cannot run on this machine."""


def _attempt(take: Callable[[str], Result], step: str) -> Result:
    try:
        return take(step)
    except SkippedError as reason:
        return Result("skipped", str(reason))
    except Exception as error:
        traceback.print_exc()
        return Result("failed", f"{type(error).__name__}: {str(error).strip()}".splitlines()[0])


def take_steps(take: Callable[[str], Result], steps: Iterable[str]) -> None:
    for step in steps:
        result = _attempt(take, step)
        # On a line of its own, whatever a library has printed; and at once, as the next may crash.
        print(f"\n{json.dumps(asdict(result))}", flush=True)
        if result.status == "failed":
            return
