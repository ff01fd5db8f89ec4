"""Checks `CUDAPluggableAllocator(caulk.library_path(), "caulk_malloc", "caulk_free")`."""

from .outcome import Outcome, summarise
from .plan import PLAIN
from .pytorch import PyTorch

_STEPS = ["record_stream", "graph", "empty_cache"]


def check_plain_route(pytorch: PyTorch) -> Outcome:
    steps = pytorch.run("plain_route", [], _STEPS, PLAIN.deadline)
    passed = [name for name, step in steps.items() if step.status == "ok"]
    return summarise(steps, f"CUDAPluggableAllocator is safe with {', '.join(passed)}")
