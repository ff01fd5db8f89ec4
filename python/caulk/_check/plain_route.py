"""Checks `CUDAPluggableAllocator(caulk.library_path(), "caulk_malloc", "caulk_free")`."""

from .plan import PLAIN
from .pytorch import PyTorch
from .result import Result, summarise

_STEPS = ["record_stream", "graph", "empty_cache"]


def check_plain_route(pytorch: PyTorch) -> Result:
    steps = pytorch.run("plain_route", [], _STEPS, PLAIN.deadline)
    passed = [name for name, step in steps.items() if step.status == "ok"]
    return summarise(steps, f"CUDAPluggableAllocator is safe with {', '.join(passed)}")
