"""Runs a check in processes of its own, where a fault or a hang harms no other."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import IO

from .result import OUT_OF_TIME, Result

# Enough for a traceback, and few enough to paste.
_LINES_OF_STDERR = 30


def _lines_of(file: IO[bytes]) -> list[str]:
    content = os.pread(file.fileno(), os.fstat(file.fileno()).st_size, 0)
    return content.decode(errors="replace").strip().splitlines()


def _results_in(lines: list[str]) -> list[Result]:
    """Libraries print there too."""
    results = []
    for line in lines:
        with contextlib.suppress(TypeError, ValueError):
            results.append(Result(**json.loads(line)))
    return results


def _name_of_signal(number: int) -> str:
    return next((each.name for each in signal.Signals if each == number), f"signal {number}")


class CheckProcess:
    """The command prints each step's `Result` as a line of JSON, and stops after a failure."""

    def __init__(self, command: Sequence[object], environment: Mapping[str, str] | None = None):
        # Not pipes, which fill up while nobody reads, and which a child of the command keeps open.
        self._output = tempfile.TemporaryFile()  # noqa: SIM115
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self._start = time.monotonic()
        self._process = subprocess.Popen(
            list(map(str, command)),
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=self._errors,
            start_new_session=True,
        )

    def wait(self, deadline: float, end_of_run: float) -> Result:
        """For a command of one step."""
        return self.wait_for_steps(1, deadline, end_of_run)[0]

    def wait_for_steps(self, count: int, deadline: float, end_of_run: float) -> list[Result]:
        """Gives at least one result. A crash or a hang counts against the step that it ended."""
        mishap = self._wait_for_exit(deadline, end_of_run)
        with self._output, self._errors:
            results = _results_in(_lines_of(self._output))[:count]
            stderr = "\n".join(_lines_of(self._errors)[-_LINES_OF_STDERR:])
        if results and results[-1].status == "failed":
            last = results.pop()
        elif len(results) < count:
            last = mishap or Result("failed", "it exited with no answer")
        elif mishap is not None:
            results.pop()
            last = replace(mishap, text=f"on its way out, {mishap.text}")
        else:
            return results
        return [*results, replace(last, stderr=stderr)]

    def _wait_for_exit(self, deadline: float, end_of_run: float) -> Result | None:
        """None if it exits cleanly."""
        time_left = max(0.0, end_of_run - time.monotonic())
        try:
            status = self._process.wait(min(deadline, time_left))
        except subprocess.TimeoutExpired:
            if time_left < deadline:
                seconds = time.monotonic() - self._start
                return Result("cut_short", f"it was cut short after {seconds:.0f} s")
            return Result("failed", f"it did not finish in {deadline:g} s", has_hung=True)
        finally:
            self.stop()
        if status < 0:
            return Result("failed", f"it was ended by {_name_of_signal(-status)}")
        return Result("failed", f"it exited with {status}") if status else None

    def stop(self) -> None:
        """It does not wait, since a process that is stuck in the driver may never go."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)


def run_steps(
    start: Callable[[list[str]], CheckProcess],
    steps: Sequence[str],
    deadline: float,
    end_of_run: float,
    prerequisites: Mapping[str, str] | None = None,
) -> dict[str, Result]:
    """A failure can leave CUDA unusable, so the steps after one get a new process.

    A step whose prerequisite did not pass is left out of the result.
    """
    results: dict[str, Result] = {}

    def is_wanted(step: str) -> bool:
        prerequisite = (prerequisites or {}).get(step)
        return prerequisite not in results or results[prerequisite].status == "ok"

    while remaining := [each for each in steps if each not in results and is_wanted(each)]:
        if time.monotonic() < end_of_run:
            found = start(remaining).wait_for_steps(len(remaining), deadline, end_of_run)
        else:
            found = [OUT_OF_TIME] * len(remaining)
        results.update(zip(remaining, found, strict=False))
    return {step: result for step, result in results.items() if is_wanted(step)}
