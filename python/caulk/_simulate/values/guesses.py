"""Plausible results for an operator whose inputs have no values."""

import functools
import itertools

import torch

from .mirrors import Guess, Mirrors
from .operators import Call, map_tensors

# Past this, a check of every weight for NaN would take longer than the rest of the step.
MOST_GUESSED = 1 << 22
# The usual start for a language model, and about the slope of its loss on a log-log plot.
_FIRST_LOSS = 8.0
_LOSS_DECAY = 0.15
# Their integer results are places along one dimension of the input, the last unless they are told.
_CHOOSING = frozenset(
    [
        "argmax",
        "argmin",
        "cummax",
        "cummin",
        "kthvalue",
        "max",
        "median",
        "min",
        "mode",
        "multinomial",
        "nanmedian",
        "sort",
        "topk",
    ]
)


def is_loss(call: Call, output: torch.Tensor) -> bool:
    name = call.operator.name
    is_one_number = output.dim() == 0 and output.is_floating_point()
    return is_one_number and ("loss" in name or "cross_entropy" in name)


class Guesser:
    """No guess refers to a device tensor, which it would keep alive."""

    def __init__(self, mirrors: Mirrors) -> None:
        self._mirrors = mirrors
        # The same run gives the same answer, and leaves the program's own random numbers alone.
        self.generator = torch.Generator().manual_seed(0)
        self._losses = itertools.count(1)

    def anything_like(self, tensor: torch.Tensor) -> Guess:
        """Numbers between 0 and 1, coin tosses, or zeros, which are safe as indices."""
        return functools.partial(self._draw, tensor.shape, tensor.dtype)

    def result_of(self, call: Call, output: torch.Tensor) -> Guess:
        name = call.operator.name
        if is_loss(call, output) or (name == "mean" and output.dim() == 0):
            # It keeps improving, so that early stopping does not end the program.
            return _constant(_FIRST_LOSS * next(self._losses) ** -_LOSS_DECAY)
        if output.is_floating_point():
            return self.anything_like(output)
        if name in ("all", "any"):
            # Of a large tensor, such a result is a check, as that all is finite or any is NaN.
            return _constant(name == "all")
        if name in ("sum", "count_nonzero"):
            return _constant(call["self"].numel() // max(1, output.numel()) // 2)
        if name in _CHOOSING and output.dtype == torch.int64 and call["self"].is_floating_point():
            return self._places(call, output)
        if call.operator.is_pointwise and call.operator.runs_on_host and not call.operator.written:
            return self._on_random_inputs(call)
        return self.anything_like(output)

    def _draw(self, shape: torch.Size, dtype: torch.dtype) -> torch.Tensor:
        if not dtype.is_floating_point and dtype != torch.bool:
            return torch.zeros(shape, dtype=dtype, device="cpu")
        numbers = torch.rand(shape, generator=self.generator, device="cpu")
        return numbers < 0.5 if dtype == torch.bool else numbers.to(dtype)

    def _places(self, call: Call, output: torch.Tensor) -> Guess:
        """Each row gets different places, as a token gets different experts."""
        source, dimension, shape = call["self"], call["dim"], output.shape
        is_flattened = dimension is None and call.operator.name != "multinomial"
        dimension = -1 if dimension is None else dimension
        count = source.numel() if is_flattened or source.dim() == 0 else source.shape[dimension]
        has_rows = len(shape) == source.dim() > 0

        def guess() -> torch.Tensor:
            places = torch.randint(max(1, count), shape, generator=self.generator, device="cpu")
            if has_rows:
                steps = torch.ones_like(places).cumsum(dimension)
                places = (places.narrow(dimension, 0, 1) + steps) % count
            return places

        return guess

    def _on_random_inputs(self, call: Call) -> Guess:
        """For comparisons. A tensor that comes twice is drawn once, so that `x != x` is false."""
        drawn: dict[int, Guess] = {}

        def stand_in(tensor: torch.Tensor) -> Guess:
            if not tensor.is_cuda or self._mirrors.has(tensor):
                known = (self._mirrors.read(tensor) if tensor.is_cuda else tensor).detach().clone()
                return lambda: known
            return drawn.setdefault(id(tensor), functools.cache(self.anything_like(tensor)))

        overload = call.operator.overload
        makers = {name: map_tensors(stand_in, value) for name, value in call.arguments.items()}
        return lambda: overload(
            **{name: each() if callable(each) else each for name, each in makers.items()}
        )


def _constant(value: float) -> Guess:
    return lambda: torch.tensor(value, device="cpu")
