"""Finds a PyTorch, and runs the workers in it."""

import contextlib
import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from .._allocator.options import VARIABLES
from .._base.library import PACKAGE
from .._simulate.cards import Card
from .._simulate.machine import simulated_machine
from .process import CheckProcess, run_steps
from .result import Result

# Ten times what compiling takes.
_SECONDS_FOR_ADAPTER = 300
# It reads the versions without importing PyTorch, which takes seconds.
_PRINT_VERSIONS = """
import importlib.util, os, runpy
folder = os.path.dirname(importlib.util.find_spec("torch").origin)
versions = runpy.run_path(os.path.join(folder, "version.py"))
print(versions["__version__"], versions["cuda"])
"""
# PyTorch's Python may lack Caulk. Neither the package's neighbours nor the working folder may hide
# that Python's own modules.
_START_WORKER = """
import importlib, sys
_, parent, worker, *arguments = sys.argv
sys.path[:] = [parent, *filter(None, sys.path)]
import caulk
del sys.path[0]
importlib.import_module(worker).main(*arguments)
"""


class Installation(NamedTuple):
    python: str
    version: str
    has_cuda: bool


def find_pytorch() -> Installation | None:
    """In Caulk's own Python first, since pipx and its like keep a command apart from all else."""
    chosen = os.environ.get("CAULK_PYTHON") or sys.executable
    for python in filter(None, [chosen, shutil.which("python3"), shutil.which("python")]):
        asked = subprocess.run([python, "-c", _PRINT_VERSIONS], capture_output=True, text=True)
        if asked.returncode == 0:
            version, cuda = asked.stdout.split()[-2:]
            return Installation(python, version, has_cuda=cuda != "None")
    return None


class PyTorch(contextlib.ExitStack):
    def __init__(self, installation: Installation, is_simulated: bool, end_of_run: float) -> None:
        super().__init__()
        self._installation = installation
        self._end_of_run = end_of_run
        self._triton_settings = self._point_triton_at_simulated_gpu() if is_simulated else {}
        self._compilation: CheckProcess | None = None
        self._adapter: Result | None = None
        # No kernel runs on the simulated GPU, so every tensor reads as zeros.
        self.has_values = not is_simulated

    @property
    def version(self) -> str:
        lacks_adapter = self._adapter is not None and self._adapter.status == "skipped"
        return self._installation.version + (", with no adapter compiled" if lacks_adapter else "")

    def start_compiling_adapter(self) -> CheckProcess:
        """So that it can overlap the checks that do not need it."""
        if self._compilation is None:
            self._compilation = self._start("adapter", [], None, ["adapter"])
            self.callback(self._compilation.stop)
        return self._compilation

    def adapter(self) -> Result:
        """It is "skipped" where Caulk would run through the hooks instead."""
        if self._adapter is None:
            result = self.start_compiling_adapter().wait(_SECONDS_FOR_ADAPTER, self._end_of_run)
            self._adapter = result.excused("while the adapter compiled")
        return self._adapter

    def run(
        self,
        worker: str,
        arguments: Sequence[object],
        steps: Sequence[str],
        deadline: float,
        *,
        prerequisites: Mapping[str, str] | None = None,
        environment: Mapping[str, str] | None = None,
    ) -> dict[str, Result]:
        """`worker` is a module of workers/, whose `main` takes the arguments and then the steps."""
        start = functools.partial(self._start, worker, arguments, environment)
        return run_steps(start, steps, deadline, self._end_of_run, prerequisites)

    def _start(
        self,
        worker: str,
        arguments: Sequence[object],
        environment: Mapping[str, str] | None,
        steps: Sequence[str],
    ) -> CheckProcess:
        environment = environment or os.environ | self._triton_settings
        untuned = {name: value for name, value in environment.items() if name not in VARIABLES}
        # With faulthandler, Python says where it was when a signal ended it.
        python = [self._installation.python, "-X", "faulthandler"]
        launch = ["-c", _START_WORKER, PACKAGE.parent, f"caulk._check.workers.{worker}"]
        return CheckProcess([*python, *launch, *arguments, *steps], untuned)

    def _point_triton_at_simulated_gpu(self) -> dict[str, str]:
        """A simulation's settings lead Triton there, and keep real runs' caches clean."""
        machine = self.enter_context(simulated_machine(Card("any", total=0)))
        settings, prefixes = machine.environment.items(), ("TRITON_", "TORCHINDUCTOR_")
        return {name: value for name, value in settings if name.startswith(prefixes)}
