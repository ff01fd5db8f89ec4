"""Spares DeepSpeed the compiling of its optimizers' kernels, whose results would mean nothing.

That takes minutes of every run, since the shadow keeps no cache, and for the GPU's it needs nvcc.
"""

from collections.abc import Callable
from typing import Any

from .effects.patching import Function, wrap

# These extensions work in place, and allocate nothing on the GPU.
_OPTIMIZERS = frozenset(["cpu_adagrad", "cpu_adam", "cpu_lion", "fused_adam", "fused_lion"])


class _IdleExtension:
    """Asked whether it has some faster way, it says no."""

    def __getattr__(self, name: str) -> Callable[..., int]:
        if name.startswith("__"):
            raise AttributeError(name)
        return lambda *_, **__: 0


def skip_deepspeed_kernels() -> None:
    wrap("deepspeed.ops.op_builder.builder:OpBuilder.load", _load)


def _load(load: Function, builder: Any, /, *arguments: Any, **options: Any) -> Any:
    return _IdleExtension() if builder.name in _OPTIMIZERS else load(builder, *arguments, **options)
