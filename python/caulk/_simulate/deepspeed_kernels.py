"""Spares DeepSpeed the compiling of its optimizers' kernels, which would not run.

That needs nvcc, which a machine with no GPU seldom has, and in the shadow it is repeated in each run.
"""

from types import SimpleNamespace
from typing import Any

from .effects.patching import Function, wrap

# By the name of its extension. They work in place, and allocate nothing.
_KERNELS = {"fused_adam": "multi_tensor_adam", "fused_lion": "multi_tensor_lion"}


def skip_deepspeed_kernels() -> None:
    wrap("deepspeed.ops.op_builder.builder:OpBuilder.load", _load)


def _load(load: Function, builder: Any, /, *arguments: Any, **options: Any) -> Any:
    if builder.name not in _KERNELS:
        return load(builder, *arguments, **options)
    return SimpleNamespace(**{_KERNELS[builder.name]: lambda *_: None})
