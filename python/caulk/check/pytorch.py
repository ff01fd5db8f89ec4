"""Finds a PyTorch, and runs the workers in it."""

import contextlib
import functools
import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from .._options import VARIABLES
from ..simulate.cards import Card
from ..simulate.machine import simulated_machine
from .outcome import Outcome
from .process import Process, run_steps

# Ten times what compiling takes.
_SECONDS_FOR_ADAPTER = 300
# It reads the versions without importing PyTorch, which takes seconds.
_PRINT_VERSIONS = """
import importlib.util, os, runpy
folder = os.path.dirname(importlib.util.find_spec("torch").origin)
versions = runpy.run_path(os.path.join(folder, "version.py"))
print(versions["__version__"], versions["cuda"])
"""


class Installation(NamedTuple):
    python: str
    version: str
    has_cuda: bool


def find_pytorch() -> Installation | None:
    """In Caulk's own Python first, since pipx and its like keep a command apart from all else."""
    for python in filter(None, [sys.executable, shutil.which("python3"), shutil.which("python")]):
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
        self._compilation: Process | None = None
        self._adapter: Outcome | None = None
        # No kernel runs on the simulated GPU, so every tensor reads as zeros.
        self.has_values = not is_simulated

    @property
    def version(self) -> str:
        lacks_adapter = self._adapter is not None and self._adapter.status == "skipped"
        return self._installation.version + (", with no adapter compiled" if lacks_adapter else "")

    def start_compiling_adapter(self) -> Process:
        """So that it can overlap the checks that do not need it."""
        if self._compilation is None:
            self._compilation = self._start("adapter", [], None, ["adapter"])
            self.callback(self._compilation.stop)
        return self._compilation

    def adapter(self) -> Outcome:
        """It is "skipped" where Caulk would run through the hooks instead."""
        if self._adapter is None:
            outcome = self.start_compiling_adapter().wait(_SECONDS_FOR_ADAPTER, self._end_of_run)
            self._adapter = outcome.excused("while the adapter compiled")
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
    ) -> dict[str, Outcome]:
        """`worker` is a module of workers/, whose `main` takes the arguments and then the steps."""
        start = functools.partial(self._start, worker, arguments, environment)
        return run_steps(start, steps, deadline, self._end_of_run, prerequisites)

    def _start(
        self,
        worker: str,
        arguments: Sequence[object],
        environment: Mapping[str, str] | None,
        steps: Sequence[str],
    ) -> Process:
        environment = environment or os.environ | self._triton_settings
        untuned = {name: value for name, value in environment.items() if name not in VARIABLES}
        # With that option, Python says where it was when a signal ended it.
        python = [self._installation.python, "-X", "faulthandler"]
        launch = [Path(__file__).parents[1] / "_launch.py", f"check.workers.{worker}"]
        return Process([*python, *launch, *arguments, *steps], untuned)

    def _point_triton_at_simulated_gpu(self) -> dict[str, str]:
        """A simulation's settings lead Triton there, and keep real runs' caches clean."""
        machine = self.enter_context(simulated_machine(Card("any", total=0)))
        settings, prefixes = machine.environment.items(), ("TRITON_", "TORCHINDUCTOR_")
        return {name: value for name, value in settings if name.startswith(prefixes)}
