"""Runs one check in a process of its own, where a fault or a hang harms no other."""

import contextlib
import json
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass
class Outcome:
    status: Literal["ok", "failed", "skipped"]
    text: str
    figures: dict[str, Any] = field(default_factory=dict)


OUT_OF_TIME = "there was no time left for it"


class Process:
    """The command ends its output with an `Outcome`, as one line of JSON."""

    def __init__(self, command: Sequence[object], environment: Mapping[str, str] | None = None):
        self._process = subprocess.Popen(
            list(map(str, command)),
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
            start_new_session=True,
        )

    def wait(self, deadline: float, end_of_run: float) -> Outcome:
        """Past `deadline` seconds the check has failed. The end of the whole run only skips it."""
        time_left = max(0.0, end_of_run - time.monotonic())
        try:
            output, errors = self._process.communicate(timeout=min(deadline, time_left))
        except subprocess.TimeoutExpired:
            if time_left < deadline:
                return Outcome("skipped", OUT_OF_TIME)
            return Outcome("failed", f"it did not finish in {deadline:g} s")
        finally:
            self.stop()
        status = self._process.returncode
        if status < 0:
            return Outcome("failed", f"it was ended by {signal.Signals(-status).name}")
        try:
            return Outcome(**json.loads(output.splitlines()[-1]))
        except (IndexError, TypeError, ValueError):
            last_words = errors.strip().splitlines()[-1:] or [f"it exited with {status}"]
            return Outcome("failed", last_words[0])

    def stop(self) -> None:
        """It does not wait, since a process that is stuck in the driver may never go."""
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
