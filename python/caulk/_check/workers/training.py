"""The jobs that `caulk check` runs in PyTorch, under one allocator in each process."""

import functools
import gc
import os
import time
from collections.abc import Callable
from typing import Any

# cuBLAS is deterministic only with this.
os.environ["CUBLAS_WORKSPACE_CONFIG"] = ":4096:8"

import torch
from torch import nn

from ..._allocator import install
from ..result import Result
from .steps import take_steps

_VOCABULARY = 8192
_STEPS = 24
# A model, and its loss at each step.
Job = tuple[Any, Callable[[int], Any]]


def _transformer(batch: int) -> Job:
    width = 512
    layers = [nn.TransformerEncoderLayer(width, 8, dropout=0.0, batch_first=True) for _ in range(4)]
    model = nn.Sequential(nn.Embedding(_VOCABULARY, width), *layers, nn.Linear(width, _VOCABULARY))

    def loss_at(step: int) -> Any:
        tokens = torch.randint(_VOCABULARY, (batch, 256 + step * 37 % 512)).cuda()
        return nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())

    return model, loss_at


def _cnn(batch: int) -> Job:
    model = nn.Sequential()
    for inputs, outputs in [(3, 32), (32, 64), (64, 128), (128, 256)]:
        model.extend([nn.Conv2d(inputs, outputs, 3, stride=2), nn.BatchNorm2d(outputs), nn.ReLU()])

    def loss_at(step: int) -> Any:
        side = 160 + step % 3 * 96
        scores = model(torch.rand(2 * batch, 3, side, side, device="cuda")).mean((2, 3))
        return nn.functional.cross_entropy(scores, torch.arange(2 * batch, device="cuda"))

    return model, loss_at


def _compiled(batch: int) -> Job:
    model = nn.Sequential(nn.Linear(1024, 4096), nn.SiLU(), nn.Linear(4096, 1024))
    loss = torch.compile(lambda x: (model(x) - x).square().mean(), mode="reduce-overhead")
    return model, lambda _: loss(torch.rand(256 * batch, 1024, device="cuda"))


def _train(job: Job, empties_cache: bool) -> dict[str, Any]:
    """Half of the steps warm up. The rest repeat their shapes, and are timed."""
    model, loss_at = job
    optimizer = torch.optim.AdamW(model.cuda().parameters(), lr=1e-4)
    losses, starts = [], []
    for step in range(_STEPS):
        starts.append(time.perf_counter())
        with torch.autocast("cuda", torch.float16):
            loss = loss_at(step % (_STEPS // 2))
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
        if empties_cache:
            torch.cuda.empty_cache()
    seconds = time.perf_counter() - starts[_STEPS // 2]
    return {"losses": losses, "step_ms": seconds / (_STEPS // 2) * 1000}


def _measure(
    make: Callable[[int], Job], batch: int, *, is_exact: bool, empties_cache: bool = False
) -> dict[str, Any]:
    """Where kernels are chosen by timing them, the losses need not be exact."""
    torch.use_deterministic_algorithms(is_exact)
    torch.backends.cudnn.benchmark = not is_exact
    torch.manual_seed(0)
    gc.collect()
    torch.cuda.empty_cache()
    if install.has_statistics():
        torch.cuda.reset_peak_memory_stats()
    result = _train(make(batch), empties_cache) | {"is_exact": is_exact}
    if install.has_statistics():
        result["peak_allocated"] = torch.cuda.max_memory_allocated()
        result["peak_reserved"] = torch.cuda.max_memory_reserved()
    return result


@functools.cache
def _describe_card() -> dict[str, Any]:
    """The fields of a `simulate.cards.Card`. What others hold counts as part of the context."""
    properties = torch.cuda.get_device_properties(0)
    free, total = torch.cuda.mem_get_info()
    return {
        "name": properties.name,
        "total": total,
        "context": total - free,
        "capability": f"{properties.major}.{properties.minor}",
        "processors": properties.multi_processor_count,
    }


_JOBS = {
    "transformer": functools.partial(_measure, _transformer, is_exact=True),
    "with empty_cache": functools.partial(
        _measure, _transformer, is_exact=True, empties_cache=True
    ),
    "CNN": functools.partial(_measure, _cnn, is_exact=True),
    "cudnn.benchmark": functools.partial(_measure, _cnn, is_exact=False),
    "reduce-overhead": functools.partial(_measure, _compiled, is_exact=False),
}


def main(allocator: str, batch: str, *jobs: str) -> None:
    def run(job: str) -> Result:
        if allocator == "caulk":
            install.install()
        return Result("ok", "", {"card": _describe_card(), "job": _JOBS[job](int(batch))})

    take_steps(run, jobs)
