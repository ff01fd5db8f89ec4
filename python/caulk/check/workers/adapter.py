"""Compiles the adapter, and leaves the GPU alone."""

from ... import _adapter
from ..outcome import Outcome
from .steps import take_steps


def _compile(_step: str) -> Outcome:
    try:
        _adapter.load()
    except _adapter.UnavailableError as reason:
        return Outcome("skipped", f"it needs the adapter, and {reason}")
    return Outcome("ok", "")


def main(*steps: str) -> None:
    take_steps(_compile, steps)
