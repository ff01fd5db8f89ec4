"""One call of an operator's CUDA kernel, and what its schema says about it."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch

Arguments = dict[str, Any]

# Operators that change their first argument without reading it.
_OVERWRITING = frozenset(
    [
        "bernoulli_",
        "cauchy_",
        "copy_",
        "exponential_",
        "fill_",
        "geometric_",
        "log_normal_",
        "normal_",
        "random_",
        "uniform_",
        "zero_",
    ]
)
# Other libraries' kernels for the CPU may have effects of their own.
_SAFE_TO_REPEAT = ("aten", "torchvision")


def tensors_in(value: object) -> Iterator[torch.Tensor]:
    if isinstance(value, torch.Tensor):
        yield value
    elif isinstance(value, list | tuple):
        for each in value:
            yield from tensors_in(each)


def map_tensors(function: Callable[[torch.Tensor], Any], value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return function(value)
    if isinstance(value, list | tuple):
        return [map_tensors(function, each) for each in value]
    return value


class Operator:
    def __init__(self, schema: torch.FunctionSchema) -> None:
        self._schema = schema
        self.namespace, _, self.name = schema.name.partition("::")
        self.parameters = [each.name for each in schema.arguments]
        self.tensor_parameters = [
            each.name for each in schema.arguments if isinstance(each.type, torch.TensorType)
        ]
        written = [
            each for each in schema.arguments if each.alias_info and each.alias_info.is_write
        ]
        self.written = [each.name for each in written]
        self.only_written = [
            each.name for each in written if each.is_out or self.name in _OVERWRITING
        ]
        self.returns_new_tensors = not any(each.alias_info for each in schema.returns)

    @functools.cached_property
    def overload(self) -> Any:
        packet = getattr(getattr(torch.ops, self.namespace), self.name)
        return getattr(packet, self._schema.overload_name or "default")

    @functools.cached_property
    def is_pointwise(self) -> bool:
        return torch.Tag.pointwise in self.overload.tags

    @functools.cached_property
    def runs_on_host(self) -> bool:
        # Without a generator of its own, it would use up the program's random numbers.
        is_random = torch.Tag.nondeterministic_seeded in self.overload.tags
        return (
            self.namespace in _SAFE_TO_REPEAT
            # Gradients decide no size, and their kernels trust indices that may be guesses.
            and "backward" not in self.name
            and (not is_random or "generator" in self.parameters)
            and torch._C._dispatch_has_computed_kernel_for_dispatch_key(self.overload.name(), "CPU")
        )

    def default_of(self, parameter: str) -> Any:
        found = (each.default_value for each in self._schema.arguments if each.name == parameter)
        return next(found, None)


@dataclass(slots=True)
class Call:
    operator: Operator
    arguments: Arguments
    # PyTorch's own kernel, which allocates and launches as it would on a GPU.
    kernel: Callable[..., Any]

    def on_device(self) -> Any:
        return self.kernel(**self.arguments)

    def __getitem__(self, parameter: str) -> Any:
        """None for a parameter that the operator lacks."""
        if parameter in self.arguments:
            return self.arguments[parameter]
        return self.operator.default_of(parameter)

    def inputs(self) -> list[torch.Tensor]:
        """The tensors on the device whose values it reads."""
        unread = self.operator.only_written
        values = [value for name, value in self.arguments.items() if name not in unread]
        return [each for each in tensors_in(values) if each.is_cuda]


def outputs_of(operator: Operator, arguments: Arguments, result: object) -> list[torch.Tensor]:
    outputs = list(tensors_in([arguments.get(name) for name in operator.written]))
    return [*tensors_in(result), *outputs] if operator.returns_new_tensors else outputs
