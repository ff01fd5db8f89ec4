"""Puts itself in the place of PyTorch's CUDA kernels, and calls them.

A dispatch mode would be simpler, but under one PyTorch takes other paths, which allocate
differently, and torch.compile stands down.
"""

import functools
import os
import warnings
from collections.abc import Callable
from types import ModuleType, TracebackType
from typing import Any

import torch

from ..._base.callbacks import never_compile
from ..._base.imports import after_import
from . import collectives
from .evaluator import Evaluator
from .guesses import Guesser
from .mirrors import Mirrors
from .operators import Arguments, Call, Operator, tensors_in
from .reads import GuessedLines, Reads

Handler = Callable[[Call], Any]

_HERE = os.path.dirname(__file__) + os.sep
_SIZED_BY_VALUES = frozenset(
    ["_unique", "_unique2", "nonzero", "unique_consecutive", "unique_dim", "unique_dim_consecutive"]
)
# Operators that write no values, and AMP's check, which would have found every gradient finite.
_LEFT_ALONE = frozenset(
    [
        "_efficientzerotensor",
        "_resize_output_",
        "empty",
        "empty_strided",
        "is_set_to",
        "record_stream",
        "resize_",
        "set_",
        "_amp_foreach_non_finite_check_and_unscale_",
    ]
)
# Operators that make their first argument a special kind of tensor on the device, which Python
# cannot be given. So it becomes an ordinary one first, for the overload that is named here.
_NUMBER_FIRST = {
    "aten::pow.Scalar": "Tensor_Tensor",
    "aten::pow.Scalar_out": "Tensor_Tensor_out",
    "aten::isin.Scalar_Tensor": "Tensor_Tensor",
    "aten::isin.Scalar_Tensor_out": "Tensor_Tensor_out",
    "aten::bucketize.Scalar": "Tensor",
    "aten::searchsorted.Scalar": "Tensor",
    "aten::searchsorted.Scalar_out": "Tensor_out",
}
# An override lasts as long as the library that made it.
_libraries: dict[str, Any] = {}


def is_possible() -> bool:
    """From PyTorch 2.9 on."""
    return hasattr(torch.library, "get_kernel")


def track_values(lines: GuessedLines) -> None:
    mirrors = Mirrors()
    guesser = Guesser(mirrors)
    evaluator = Evaluator(mirrors, guesser)
    reads = Reads(mirrors, guesser, evaluator, lines)
    handlers: dict[str, Handler] = {
        "aten::_local_scalar_dense": reads.number,
        "aten::copy_": reads.copy,
        "aten::equal": reads.equality,
        "torchvision::nms": reads.sized_by_values,
        **{f"aten::{name}": reads.sized_by_values for name in _SIZED_BY_VALUES},
        **{f"c10d::{name}": collectives.Collectives(mirrors).follow for name in collectives.NAMES},
    }
    with warnings.catch_warnings():
        # PyTorch warns that kernels are being replaced.
        warnings.simplefilter("ignore")
        for name in {*torch._C._dispatch_get_registrations_for_dispatch_key("CUDA"), "aten::copy_"}:
            schema = torch._C._get_schema(*name.partition(".")[::2])
            operator = Operator(schema)
            if name in _NUMBER_FIRST:
                _override(name, operator, functools.partial(_with_tensor, _NUMBER_FIRST[name]))
            elif schema.name in handlers:
                _override(name, operator, handlers[schema.name])
            elif _writes_values(operator):
                _override(name, operator, evaluator.follow)
    after_import("torch._inductor.output_code", functools.partial(_follow_compiled, mirrors))


def _writes_values(operator: Operator) -> bool:
    is_view = not operator.returns_new_tensors and not operator.written
    return not (is_view or operator.name in _LEFT_ALONE or operator.namespace == "c10d")


def _override(name: str, operator: Operator, handler: Handler) -> None:
    original = torch.library.get_kernel(name, "CUDA")

    def kernel(keys: object, /, *positional: object, **named: object) -> Any:
        try:
            with torch._C.DisableTorchFunction():
                arguments = dict(zip(operator.parameters, positional, strict=False), **named)
                _restore_tensors(operator, arguments)
                on_device = functools.partial(original.call_boxed, keys)
                return handler(Call(operator, arguments, on_device))
        except BaseException as error:
            # This package's frames would mislead the reader, and keep their tensors alive.
            error.__traceback__ = _beyond_this_package(error.__traceback__)
            raise

    never_compile(kernel, nor_its_calls=True)
    if operator.namespace not in _libraries:
        _libraries[operator.namespace] = torch._C._dispatch_library("IMPL", operator.namespace, "")
    _libraries[operator.namespace].impl(name, "CUDA", kernel, True)


def _beyond_this_package(traceback: TracebackType | None) -> TracebackType | None:
    while traceback is not None and traceback.tb_frame.f_code.co_filename.startswith(_HERE):
        traceback = traceback.tb_next
    return traceback


def _as_tensor(number: complex, beside: Arguments, device: torch.device | str) -> torch.Tensor:
    other = next(tensors_in(list(beside.values())))
    exact = torch.tensor(
        number, dtype=torch.float64 if type(number) is float else None, device="cpu"
    )
    return exact.to(device, torch.result_type(other, number))


def _restore_tensors(operator: Operator, arguments: Arguments) -> None:
    """The 2 of `x * 2` reaches a kernel as a tensor, but reaches Python as a number again."""
    for name in operator.tensor_parameters:
        if isinstance(arguments.get(name), int | float | complex):
            arguments[name] = _as_tensor(arguments[name], arguments, "cpu")


def _with_tensor(overload: str, call: Call) -> Any:
    name = "element" if "element" in call.arguments else "self"
    number = call.arguments.pop(name)
    tensor = _as_tensor(number, call.arguments, call.inputs()[0].device)
    packet = getattr(torch.ops.aten, call.operator.name)
    return getattr(packet, overload)(
        **{"elements" if name == "element" else name: tensor}, **call.arguments
    )


def _follow_compiled(mirrors: Mirrors, module: ModuleType) -> None:
    """Inductor's kernels pass by the operators, so what they write has no values."""
    run = module.CompiledFxGraph.__call__

    @functools.wraps(run)
    def run_and_forget(graph: Any, inputs: list[object]) -> Any:
        changed = [inputs[index] for index in graph.mutated_input_idxs]
        given = {torch._C._storage_address(each) for each in tensors_in(inputs)}
        outputs = run(graph, inputs)
        made = (
            each for each in tensors_in(outputs) if torch._C._storage_address(each) not in given
        )
        for each in (*tensors_in(changed), *made):
            mirrors.forget(each)
        return outputs

    module.CompiledFxGraph.__call__ = run_and_forget
