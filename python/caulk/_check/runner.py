"""Runs any one check on this machine, whichever others have run."""

import contextlib
import time
from collections.abc import Sequence

from .._base.library import PREFIX
from .plain_route import check_plain_route
from .plan import COMPILED, PLAIN, SEAM, SIMULATION, SOAK, TRAINING, Check
from .prediction import predict
from .process import CheckProcess
from .pytorch import PyTorch, find_pytorch
from .result import OUT_OF_TIME, Result
from .seam import check_seam
from .training import Training

# It does the checks that use no PyTorch.
PROGRAM = PREFIX / "bin/caulk-check"


class Runner(contextlib.ExitStack):
    def __init__(self, gpu: Result, checks: Sequence[Check], soak: int, end_of_run: float) -> None:
        super().__init__()
        self._has_pages = bool(gpu.figures["has_pages"])
        self._soak = soak
        self._end_of_run = end_of_run
        self._pytorch: PyTorch | None = None
        installation = find_pytorch()
        if installation is None:
            self._why_no_pytorch = "no PyTorch was found"
        elif not installation.has_cuda:
            self._why_no_pytorch = f"PyTorch {installation.version} is not a CUDA build"
        else:
            is_simulated = bool(gpu.figures["is_simulated"])
            self._pytorch = self.enter_context(PyTorch(installation, is_simulated, end_of_run))
            self._training = Training(self._pytorch, gpu.figures["free"])
            if {TRAINING, SEAM, COMPILED}.intersection(checks):
                self._pytorch.start_compiling_adapter()

    @property
    def pytorch_version(self) -> str | None:
        return None if self._pytorch is None else self._pytorch.version

    def run(self, check: Check) -> Result:
        if check.needs_pages and not self._has_pages:
            return Result("skipped", "Caulk uses no pages here")
        if check.uses_pytorch and self._pytorch is None:
            return Result("skipped", self._why_no_pytorch)
        if self._end_of_run - time.monotonic() <= check.least_time:
            return OUT_OF_TIME
        result = self._run_in_pytorch(check) if check.uses_pytorch else self._run_program(check)
        return result.excused("there is no measurement") if check.is_measurement else result

    def _run_program(self, check: Check) -> Result:
        deadline = check.deadline + (self._soak if check is SOAK else 0)
        return CheckProcess([PROGRAM, check.name, self._soak]).wait(deadline, self._end_of_run)

    def _run_in_pytorch(self, check: Check) -> Result:
        assert self._pytorch is not None
        if check is PLAIN:
            return check_plain_route(self._pytorch)
        if check is SEAM:
            return check_seam(self._pytorch)
        if check is SIMULATION:
            real, _ = self._training.baseline(TRAINING)
            train = self._training.train
            return predict(real, lambda jobs, where: train("pytorch", jobs, check.deadline, where))
        return self._training.compare(check)
