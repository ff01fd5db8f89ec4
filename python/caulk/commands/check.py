"""`caulk check`: runs the chosen checks in turn, within the time given."""

import contextlib
import json
import os
import platform
import re
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._base.library import COMMAND, CaulkError, say
from .._base.sizes import format_size
from .._check.plan import SOAK, Check, choose
from .._check.process import CheckProcess
from .._check.report import Report
from .._check.result import Result
from .._check.runner import PROGRAM, Runner
from .parser import Parser, whole_number

# With the usual soak, and a little for starting and ending, this makes two minutes.
_SECONDS_BESIDES_SOAK = 105
# A day.
_LONGEST_SOAK = 86400


def _driver_version() -> str | None:
    with contextlib.suppress(OSError):
        if found := re.search(r"\d+\.\d+\S*", Path("/proc/driver/nvidia/version").read_text()):
            return found[0]
    return None


def _describe(gpu: Result, pytorch: str | None) -> dict[str, Any]:
    free, total = (format_size(int(gpu.figures[each])) for each in ("free", "total"))
    return {
        "caulk": subprocess.check_output([COMMAND, "--version"], text=True).strip(),
        "gpu": gpu.text,
        "memory": f"{free} of {total} free",
        "gpus_visible": int(gpu.figures["count"]),
        "driver": _driver_version(),
        "pytorch": pytorch,
        "system": platform.platform(),
        "CAULK_CONF": os.environ.get("CAULK_CONF"),
        "is_simulated": bool(gpu.figures["is_simulated"]),
    }


def _run_all(runner: Runner, checks: list[Check]) -> dict[Check, Result]:
    results = {}
    for number, check in enumerate(checks, start=1):
        print(f"[{number}/{len(checks)}] {check.title}", file=sys.stderr, flush=True)
        results[check] = runner.run(check)
    return results


def _check(checks: list[Check], soak: int, end_of_run: float, is_json: bool) -> int:
    if not PROGRAM.exists():
        raise CaulkError(f"{PROGRAM} is missing; ./dev build makes it")
    gpu = CheckProcess([PROGRAM, "gpu"]).wait(SOAK.deadline, end_of_run)
    if gpu.has_hung or gpu.status == "cut_short":
        say(f"no check ran, since the GPU did not answer: {gpu.text}\n{gpu.stderr}".strip())
        return 1
    if gpu.status != "ok":
        raise CaulkError(f"there is no GPU to check: {gpu.text}\n{gpu.stderr}".strip())

    with Runner(gpu, checks, soak, end_of_run) as runner:
        results = _run_all(runner, checks)
    report = Report(_describe(gpu, runner.pytorch_version), results)
    print(json.dumps(report.as_json(), indent=2) if is_json else report.as_text())
    return int(report.has_failed or report.is_unfinished)


def _parser() -> Parser:
    parser = Parser("caulk check [OPTIONS]", "Test and time Caulk on this machine's GPU")
    parser.flag("--json", "print one JSON object")
    only = "run only these checks; with no name, list them"
    parser.option("--only NAME", only, [], action="append", nargs="*")
    total, soak = whole_number(most=2 * _LONGEST_SOAK), whole_number(most=_LONGEST_SOAK)
    parser.option("--time N", "seconds for the whole run; two minutes by default", type=total)
    parser.option("--soak N", "seconds of remapping beside running kernels", 10, type=soak)
    return parser


def main(words: Sequence[str]) -> int:
    parser = _parser()
    given = parser.parse_args(words)
    checks = choose([name.strip() for each in given.only for name in ",".join(each).split(",")])
    parser.check_caulk_conf()
    end_of_run = time.monotonic() + (given.time or _SECONDS_BESIDES_SOAK + given.soak)
    return _check(checks, given.soak, end_of_run, given.json)
