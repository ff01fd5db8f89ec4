"""Counts the steps of a program's loop, which it knows nothing about."""

import collections
import functools
import re
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import torch
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.optim.optimizer import register_optimizer_step_post_hook

from .._base.callbacks import without_gc_signals_or_compile

_INSTALLED = re.compile(r"/(site|dist)-packages/")


class StepCounter:
    """A step is an optimizer's. Until there is one, it is a call of a model by the program itself.

    Calls from a library do not count, since `generate()` makes one for each token of one answer.
    """

    def __init__(self, limit: int, stop: Callable[[str, int], None]) -> None:
        """`stop` is told what was counted, and how much memory the last step added."""
        self._limit = limit
        self._stop = stop
        # By optimizer or model, the bytes in use at each of its steps.
        self._in_use: dict[int, list[int]] = collections.defaultdict(list)

    def watch(self) -> None:
        register_optimizer_step_post_hook(self._after_step)
        calls = register_module_forward_pre_hook(self._before_call)
        construct = torch.optim.Optimizer.__init__

        @functools.wraps(construct)
        def construct_and_notice(*arguments: Any, **options: Any) -> None:
            calls.remove()
            construct(*arguments, **options)

        torch.optim.Optimizer.__init__ = construct_and_notice

    def _after_step(self, optimizer: object, *_: object) -> None:
        if not torch.compiler.is_compiling():
            self._count(optimizer, self._limit, "step", "")

    def _before_call(self, model: object, *_: object) -> None:
        if not torch.compiler.is_compiling() and _is_called_by_program():
            # A step ends where the next begins, so that it includes any backward pass.
            self._count(model, self._limit + 1, "call", f" of {type(model).__name__}")

    @without_gc_signals_or_compile
    def _count(self, stepper: object, last: int, unit: str, suffix: str) -> None:
        if not torch.cuda.is_initialized():
            return
        in_use = self._in_use[id(stepper)]
        in_use.append(_bytes_in_use())
        if len(in_use) == last:
            # The first step sets things up, so growth shows from the second to the third.
            growth = in_use[-1] - in_use[-2] if len(in_use) > 2 else 0
            self._stop(f"{self._limit} {unit}{'s' * (self._limit != 1)}{suffix}", max(0, growth))


def _bytes_in_use() -> int:
    try:
        return sum(map(torch.cuda.memory_allocated, range(torch.cuda.device_count())))
    except RuntimeError:
        # PyTorch's hooks for other allocators keep no statistics.
        return 0


@without_gc_signals_or_compile
def _is_called_by_program() -> bool:
    call = torch.nn.Module._wrapped_call_impl.__code__
    callers = []
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if frame.f_code is call and frame.f_back is not None:
            callers.append(frame.f_back.f_code.co_filename)
        frame = frame.f_back
    return len(callers) == 1 and not _INSTALLED.search(callers[0])
