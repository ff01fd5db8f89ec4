"""Runs the chosen checks in turn, within the time given."""

import contextlib
import json
import os
import platform
import re
import sys
import time
from pathlib import Path
from typing import Any

from .._library import CaulkError, say
from .outcome import Outcome
from .plan import SOAK, Check, choose
from .process import Process
from .report import Report
from .runner import PROGRAM, Runner

_GIB = 1 << 30


def _driver_version() -> str | None:
    with contextlib.suppress(OSError):
        if found := re.search(r"\d+\.\d+\S*", Path("/proc/driver/nvidia/version").read_text()):
            return found[0]
    return None


def _describe(version: str, gpu: Outcome, pytorch: str | None) -> dict[str, Any]:
    return {
        "caulk": version,
        "gpu": gpu.text,
        "memory": f"{gpu.figures['free'] / _GIB:.1f} of {gpu.figures['total'] / _GIB:.1f} GiB free",
        "gpus_visible": int(gpu.figures["count"]),
        "driver": _driver_version(),
        "pytorch": pytorch,
        "system": platform.platform(),
        "CAULK_CONF": os.environ.get("CAULK_CONF"),
        "is_simulated": bool(gpu.figures["is_simulated"]),
    }


def _run_all(runner: Runner, checks: list[Check]) -> dict[Check, Outcome]:
    results = {}
    for number, check in enumerate(checks, start=1):
        print(f"[{number}/{len(checks)}] {check.title}", file=sys.stderr, flush=True)
        results[check] = runner.run(check)
    return results


def _check(version: str, form: str, soak: int, end_of_run: float, checks: list[Check]) -> int:
    if not PROGRAM.exists():
        raise CaulkError(f"{PROGRAM} is missing; ./dev build makes it")
    gpu = Process([PROGRAM, "gpu"]).wait(SOAK.deadline, end_of_run)
    if gpu.has_hung or gpu.status == "cut_short":
        say(f"no check ran, since the GPU did not answer: {gpu.text}\n{gpu.stderr}".strip())
        return 1
    if gpu.status != "ok":
        raise CaulkError(f"there is no GPU to check: {gpu.text}\n{gpu.stderr}".strip())

    with Runner(gpu, checks, soak, end_of_run) as runner:
        results = _run_all(runner, checks)
    report = Report(_describe(version, gpu, runner.pytorch_version), results)
    print(json.dumps(report.as_json(), indent=2) if form == "json" else report.as_text())
    return int(report.has_failed or report.is_unfinished)


def main(version: str, form: str, soak: str, seconds: str, *names: str) -> int:
    try:
        return _check(version, form, int(soak), time.monotonic() + int(seconds), choose(names))
    except CaulkError as error:
        say(str(error))
        return 2
    except KeyboardInterrupt:
        return 130
