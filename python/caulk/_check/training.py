"""Compares the same training jobs under PyTorch's own allocator and under Caulk."""

import math
import time
from collections.abc import Mapping, Sequence
from typing import Any

from .._base.sizes import GIB, MIB
from .plan import COMPILED, TRAINING, Check
from .pytorch import PyTorch
from .result import Result, Steps, summarise

# For each sequence of a batch, under PyTorch's allocator; and for the context and the model.
_BYTES_PER_SEQUENCE = 640 * MIB
_FIXED_BYTES = GIB
_LARGEST_BATCH = 8
# Caulk has hung if it takes this much more than twice as long as PyTorch's allocator.
_GRACE_SECONDS = 10
# Between losses whose kernels were chosen by timing.
_TOLERANCE = 0.02
_JOBS = {
    TRAINING: ["transformer", "with empty_cache", "CNN", "cudnn.benchmark"],
    COMPILED: ["reduce-overhead"],
}
# The jobs that PyTorch's hooks cannot serve.
_JOBS_THAT_NEED_ADAPTER = {"cudnn.benchmark", "reduce-overhead"}
# By job, its losses, time and peaks.
Figures = dict[str, dict[str, Any]]


def figures_of(jobs: Steps) -> Figures:
    return {name: job.figures["job"] for name, job in jobs.items() if job.status == "ok"}


def _row(job: str, native: dict[str, Any], own: dict[str, Any]) -> str:
    row = f"{job:<18}{native['step_ms']:>7.1f} /{own['step_ms']:>6.1f}"
    for key in filter(own.__contains__, ("peak_allocated", "peak_reserved")):
        row += f"{native[key] // MIB:>8} /{own[key] // MIB:>6}"
    return row


def _agree(native: dict[str, Any], own: dict[str, Any]) -> bool:
    tolerance = 0 if native["is_exact"] else _TOLERANCE
    pairs = zip(native["losses"], own["losses"], strict=True)
    return all(a > 0 and math.isclose(a, b, rel_tol=tolerance) for a, b in pairs)


def judge(under_pytorch: Steps, under_caulk: Steps, has_values: bool) -> Result:
    """Only a job that passed under PyTorch's allocator may have run under Caulk."""
    native, own = figures_of(under_pytorch), figures_of(under_caulk)
    context = "under PyTorch's own allocator"
    jobs = {name: job.excused(context) for name, job in under_pytorch.items()} | dict(under_caulk)
    for name in own:
        if has_values and not _agree(native[name], own[name]):
            jobs[name] = Result("failed", "the losses differ")
    header = f"{'PyTorch / Caulk':<18}{'ms a step':>15}{'MiB allocated':>16}{'MiB reserved':>16}"
    table = [header, *(_row(name, native[name], own[name]) for name in own)] if own else []
    success = "the same losses" if has_values else "it runs; there are no losses to compare"
    return summarise(jobs, success, table, {"pytorch": native, "caulk": own})


class Training:
    def __init__(self, pytorch: PyTorch, free: float) -> None:
        self._pytorch = pytorch
        self._batch = min(_LARGEST_BATCH, int((free - _FIXED_BYTES) // _BYTES_PER_SEQUENCE))
        # By check: what its jobs gave under PyTorch's allocator, and the seconds that they took.
        self._baselines: dict[Check, tuple[Steps, float]] = {}

    def compare(self, check: Check) -> Result:
        adapter = self._pytorch.adapter()
        if adapter.status == "cut_short":
            return adapter
        left_out = _JOBS_THAT_NEED_ADAPTER if adapter.status == "skipped" else set()
        if left_out.issuperset(_JOBS[check]):
            return adapter
        under_pytorch, seconds = self.baseline(check)
        jobs = list(figures_of(under_pytorch))
        deadline = round(_GRACE_SECONDS + 2 * seconds)
        under_caulk = self.train("caulk", [each for each in jobs if each not in left_out], deadline)
        under_caulk |= {each: adapter for each in jobs if each in left_out}
        return judge(under_pytorch, under_caulk, self._pytorch.has_values)

    def baseline(self, check: Check) -> tuple[Steps, float]:
        """It runs once, for whichever check asks first."""
        if check not in self._baselines:
            start = time.monotonic()
            jobs = self.train("pytorch", _JOBS[check], check.deadline)
            self._baselines[check] = jobs, time.monotonic() - start
        return self._baselines[check]

    def train(
        self,
        allocator: str,
        jobs: Sequence[str],
        deadline: float,
        environment: Mapping[str, str] | None = None,
    ) -> dict[str, Result]:
        if self._batch < 1:
            return dict.fromkeys(jobs, Result("skipped", "too little of the GPU is free"))
        arguments = [allocator, self._batch]
        return self._pytorch.run("training", arguments, jobs, deadline, environment=environment)
