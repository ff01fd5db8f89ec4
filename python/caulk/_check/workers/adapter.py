"""Compiles the adapter, and leaves the GPU alone."""

from ..._allocator import adapter
from ..result import Result
from .steps import take_steps


def _compile(_step: str) -> Result:
    try:
        adapter.load()
    except adapter.UnavailableError as reason:
        return Result("skipped", f"it needs the adapter, and {reason}")
    return Result("ok", "")


def main(*steps: str) -> None:
    take_steps(_compile, steps)
