"""Where values leave the device: as a number, a copy, or the size of a result."""

import collections
import os
import sys
import threading
from pathlib import Path
from types import FrameType
from typing import Any

import torch

from .evaluator import Evaluator
from .guesses import MOST_GUESSED, Guesser
from .mirrors import Mirrors, Values
from .operators import Call, outputs_of

_NOT_THE_PROGRAM = tuple(
    f"{folder}{os.sep}" for folder in (Path(torch.__file__).parent, Path(__file__).parents[2])
)


class GuessedLines:
    """How often each line was given a guess."""

    def __init__(self) -> None:
        # Integers, truths and sizes, which are there to steer the program.
        self.steered: collections.Counter[str] = collections.Counter()
        # Floating numbers, which most often are only printed.
        self.told: collections.Counter[str] = collections.Counter()
        # Most guesses change no size: a truth, as that a loss is finite, or bytes that are saved.
        self.has_guessed_sizes = False


def _line() -> str:
    """The innermost outside PyTorch. A thread of PyTorch's own has none."""
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_filename.startswith(_NOT_THE_PROGRAM):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}" if frame else "PyTorch's own code"


class _Thread(threading.local):
    # What such a kernel reads is its own business, since its result is replaced.
    is_in_replaced_kernel = False


class Reads:
    def __init__(
        self, mirrors: Mirrors, guesser: Guesser, evaluator: Evaluator, lines: GuessedLines
    ) -> None:
        self._mirrors = mirrors
        self._guesser = guesser
        self._evaluator = evaluator
        self._lines = lines
        self._thread = _Thread()

    def number(self, call: Call) -> Any:
        call.on_device()
        self._note(call["self"])
        return self._values_of(call["self"]).item()

    def equality(self, call: Call) -> bool:
        """The kernel of `equal` uses no operators, so nothing that it makes has values."""
        self._run_replaced(call)
        one, other = call["self"], call["other"]
        if one.shape != other.shape:
            return False
        if self._mirrors.is_guessed(one) or self._mirrors.is_guessed(other):
            self._lines.steered[_line()] += 1
        if not (self._mirrors.has(one) and self._mirrors.has(other)):
            # Of large tensors this is a check, as that two weights are tied.
            return True
        return bool(torch.equal(self._mirrors.read(one), self._mirrors.read(other)))

    def copy(self, call: Call) -> Any:
        target, source = call["self"], call["src"]
        result = self._run_replaced(call)
        if not target.is_cuda:
            self._note(source)
            # Otherwise it is weights or activations, and the zeros that the device gave will do.
            if self._mirrors.has(source) or source.numel() <= MOST_GUESSED:
                target.data.copy_(self._values_of(source))
        elif not self._mirrors.can_hold(target):
            self._mirrors.forget(target)
        elif not source.is_cuda:
            self._mirrors.write(target, Values(source.detach(), are_guessed=False))
        elif self._mirrors.has(source):
            values = self._mirrors.read(source).clone()
            self._mirrors.write(target, Values(values, self._mirrors.is_guessed(source)))
        else:
            self._mirrors.write_guess(target, self._guesser.anything_like(target))
        return result

    def sized_by_values(self, call: Call) -> Any:
        """The device finds nothing, so its results give way to ones of the host's sizes."""
        operator, inputs = call.operator, call.inputs()
        are_guessed = any(map(self._mirrors.is_guessed, inputs))
        if are_guessed:
            self._lines.steered[_line()] += 1
            self._lines.has_guessed_sizes = True
        result = self._run_replaced(call)
        source = inputs[0]
        if operator.name == "nonzero" and source.numel() > MOST_GUESSED and are_guessed:
            return result.resize_(source.numel() // 2, source.dim())
        arguments = self._evaluator.arguments_for(call, self._values_of)
        found = outputs_of(operator, arguments, operator.overload(**arguments))
        for output, values in zip(outputs_of(operator, call.arguments, result), found, strict=True):
            self._mirrors.write(output.resize_(values.shape), Values(values, are_guessed))
        return result

    def _run_replaced(self, call: Call) -> Any:
        outer, self._thread.is_in_replaced_kernel = self._thread.is_in_replaced_kernel, True
        try:
            return call.on_device()
        finally:
            self._thread.is_in_replaced_kernel = outer

    def _note(self, tensor: torch.Tensor) -> None:
        if self._mirrors.is_guessed(tensor) and not self._thread.is_in_replaced_kernel:
            is_number = tensor.is_floating_point() or tensor.is_complex()
            (self._lines.told if is_number else self._lines.steered)[_line()] += 1
            self._lines.has_guessed_sizes |= tensor.dtype in (torch.int32, torch.int64)

    def _values_of(self, tensor: torch.Tensor) -> torch.Tensor:
        if self._mirrors.has(tensor):
            return self._mirrors.read(tensor)
        values = self._guesser.anything_like(tensor)()
        # So that a second look finds the same.
        self._mirrors.write(tensor, Values(values, are_guessed=True))
        return values
