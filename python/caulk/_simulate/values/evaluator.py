"""Repeats an operator on the host, so that its results have values too."""

import math
from collections.abc import Callable
from typing import Any

import torch

from ..._base.signal_hold import is_from_signal_handler
from .guesses import MOST_GUESSED, Guesser, is_loss
from .mirrors import Mirrors, Values
from .operators import Arguments, Call, map_tensors, outputs_of, tensors_in

_PRODUCTS = frozenset(["addbmm", "addmm", "addmv", "baddbmm", "bmm", "dot", "mm"])
# How a kernel for the CPU refuses a type, or an index that was guessed.
_REFUSALS = (RuntimeError, IndexError, ValueError, TypeError)


class Evaluator:
    def __init__(self, mirrors: Mirrors, guesser: Guesser) -> None:
        self._mirrors = mirrors
        self._guesser = guesser

    def follow(self, call: Call) -> Any:
        """Runs the call on the device, and gives its results mirrors."""
        operator, mirrors = call.operator, self._mirrors
        inputs = call.inputs()
        can_repeat = operator.runs_on_host and all(map(mirrors.has, inputs))
        are_guessed = not can_repeat or any(map(mirrors.is_guessed, inputs))
        can_repeat &= not (are_guessed and _needs_real_values(operator.name))
        # A kernel may work through other operators, and they would change these mirrors first.
        changed = self._copies_of_changed(call) if can_repeat else {}

        result = call.on_device()

        outputs = outputs_of(operator, call.arguments, result)
        is_held = [each.is_cuda and mirrors.can_hold(each) for each in outputs]
        repeated = self._repeat(call, changed) if can_repeat and outputs and all(is_held) else []
        if len(repeated) != len(outputs):
            repeated = []
        for index, output in enumerate(outputs):
            values = repeated[index] if repeated else None
            is_made_up = are_guessed and is_loss(call, output)
            if values is not None and values.shape == output.shape and not is_made_up:
                mirrors.write(
                    output, Values(_tamed(values) if are_guessed else values, are_guessed)
                )
            elif is_held[index] and 0 < output.numel() <= MOST_GUESSED:
                mirrors.write_guess(output, self._guesser.result_of(call, output))
            else:
                mirrors.forget(output)
        return result

    def arguments_for(
        self, call: Call, values_of: Callable[[torch.Tensor], torch.Tensor]
    ) -> Arguments:
        def of_input(tensor: torch.Tensor) -> torch.Tensor:
            return values_of(tensor) if tensor.is_cuda else tensor.detach()

        def of_output(tensor: torch.Tensor) -> torch.Tensor:
            return torch.empty_like(tensor, device="cpu")

        arguments = {
            name: map_tensors(of_output if name in call.operator.only_written else of_input, value)
            for name, value in call.arguments.items()
        }
        for name, value in (("device", "cpu"), ("generator", self._guesser.generator)):
            if name in call.operator.parameters:
                arguments[name] = value
        return arguments

    def _copies_of_changed(self, call: Call) -> dict[int, torch.Tensor]:
        names = (name for name in call.operator.written if name not in call.operator.only_written)
        changed = tensors_in([call[name] for name in names])
        return {id(each): self._mirrors.read(each).clone() for each in changed if each.is_cuda}

    def _repeat(self, call: Call, changed: dict[int, torch.Tensor]) -> list[torch.Tensor]:
        def values_of(tensor: torch.Tensor) -> torch.Tensor:
            return changed[id(tensor)] if id(tensor) in changed else self._mirrors.read(tensor)

        try:
            arguments = self.arguments_for(call, values_of)
            return outputs_of(call.operator, arguments, call.operator.overload(**arguments))
        except (KeyError, *_REFUSALS) as error:
            if is_from_signal_handler(error):
                raise
        return []


def _needs_real_values(name: str) -> bool:
    """On guesses, products overflow from layer to layer, and a solver refuses its matrix."""
    return name in _PRODUCTS or (name.lstrip("_").startswith("linalg_") and "norm" not in name)


def _tamed(values: torch.Tensor) -> torch.Tensor:
    """Guesses must not trip a program's checks. Masks need minus infinity, so that stays."""
    return values.nan_to_num(0.0, 1.0, -math.inf) if values.is_floating_point() else values
