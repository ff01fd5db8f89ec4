"""Runs the checks in turn, within two minutes."""

import contextlib
import json
import os
import platform
import re
import sys
import time
from pathlib import Path
from typing import Any

from .._library import PREFIX, say
from . import report
from .comparison import Comparison
from .plan import CHECKS, SOAK, Check
from .process import OUT_OF_TIME, Outcome, Process

_PROGRAM = PREFIX / "bin/caulk-check"
# With the usual soak, and a little for starting and ending, this makes two minutes.
_SECONDS_BESIDES_SOAK = 105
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
        "test_double": bool(gpu.figures["is_double"]),
    }


def _run_all(gpu: Outcome, pytorch: Comparison, soak: int, end_of_run: float) -> report.Results:
    def run(check: Check) -> Outcome:
        if time.monotonic() >= end_of_run:
            return Outcome("skipped", OUT_OF_TIME)
        if check.needs_pages and not gpu.figures["has_pages"]:
            return Outcome("skipped", "Caulk uses no pages here")
        if check.uses_pytorch:
            return pytorch.run(check, end_of_run)
        deadline = check.deadline + (soak if check is SOAK else 0)
        return Process([_PROGRAM, check.name, soak]).wait(deadline, end_of_run)

    results = []
    for number, check in enumerate(CHECKS, start=1):
        print(f"[{number}/{len(CHECKS)}] {check.title}", file=sys.stderr, flush=True)
        results.append((check, run(check)))
    return results


def main(version: str, form: str, soak: str) -> int:
    end_of_run = time.monotonic() + _SECONDS_BESIDES_SOAK + int(soak)
    if not _PROGRAM.exists():
        say(f"{_PROGRAM} is missing; ./dev build makes it")
        return 2
    gpu = Process([_PROGRAM, "gpu"]).wait(SOAK.deadline, end_of_run)
    if gpu.status != "ok":
        say(f"there is no GPU to check: {gpu.text}")
        return 2

    pytorch = Comparison(gpu.figures["free"], bool(gpu.figures["is_double"]))
    try:
        results = _run_all(gpu, pytorch, int(soak), end_of_run)
    except KeyboardInterrupt:
        return 130
    finally:
        pytorch.stop()
    machine = _describe(version, gpu, pytorch.version)
    if form == "json":
        print(json.dumps(report.as_json(machine, results), indent=2))
    else:
        print(report.as_text(machine, results))
    return int(report.has_failed(results))
