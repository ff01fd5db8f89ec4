"""Runs `caulk check` on the simulated GPU, with no deadline that a slow machine could miss."""

import contextlib
import io
import json
import tempfile
import textwrap
from pathlib import Path

import pytest
from caulk._check import runner
from caulk._check.process import CheckProcess
from caulk.commands import check as command
from harness import SIMULATED_GPU

FOR_EVER = 3600
_wait_for_steps = CheckProcess.wait_for_steps


def _wait_patiently(process, count, _deadline, end_of_run):
    return _wait_for_steps(process, count, FOR_EVER, end_of_run)


def _plant(fault, folder):
    Path(folder, "sitecustomize.py").write_text(
        "import sys\nif any('check.workers' in each for each in sys.orig_argv):\n"
        + textwrap.indent("import ctypes, torch\n" + textwrap.dedent(fault), "    ")
    )


def check(*names, form="json", fault="", has_pytorch=True, **environment):
    """Gives the exit status and the report. `fault` is Python that each worker runs first."""
    options = ["--soak=1", f"--time={FOR_EVER}", *(f"--only={name}" for name in names)]
    options += ["--json"] * (form == "json")
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        patch.setattr(CheckProcess, "wait_for_steps", _wait_patiently)
        if fault:
            _plant(fault, folder)
            environment["PYTHONPATH"] = folder
        if not has_pytorch:
            patch.setattr(runner, "find_pytorch", lambda: None)
        for name, value in ({"LD_PRELOAD": SIMULATED_GPU} | environment).items():
            patch.setenv(name, str(value))
        with contextlib.redirect_stdout(io.StringIO()) as output:
            status = command.main(options)
    if form != "json":
        return status, output.getvalue()
    report = json.loads(output.getvalue())
    return status, report | {"checks": {each["name"]: each for each in report["checks"]}}
