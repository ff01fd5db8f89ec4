"""The results of NCCL's collectives on rank 0, if every other rank held the same values."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import torch
import torch.distributed as dist

from .mirrors import Mirrors, Values
from .operators import Call, tensors_in

_GATHERING = (
    "_allgather_base_ allgather_ allgather_coalesced_ allgather_into_tensor_coalesced_ gather_"
)
_SCATTERING = "_reduce_scatter_base_ reduce_scatter_ reduce_scatter_tensor_coalesced_ scatter_"
_EXCHANGING = "alltoall_ alltoall_base_"
_REDUCING = "allreduce_ allreduce_coalesced_ reduce_"
# Each collective takes its outputs first and its inputs second, unless it works in place.
NAMES = frozenset(f"{_GATHERING} {_SCATTERING} {_EXCHANGING} {_REDUCING}".split())


class Collectives:
    def __init__(self, mirrors: Mirrors) -> None:
        self._mirrors = mirrors

    def follow(self, call: Call) -> Any:
        group = dist.ProcessGroup.unbox(call["process_group"])
        result = call.on_device()
        # Gloo's ranks all run, and exchange their values through the host.
        if group._get_backend(torch.device("cuda")).name() != "gloo":
            is_sum = call["reduce_op"] is not None and call["reduce_op"].op() == dist.ReduceOp.SUM
            for source, target in _pairs(call):
                self._fill(target, source, factor=group.size() if is_sum else 1)
        return result

    def _fill(self, target: torch.Tensor, source: torch.Tensor, factor: int) -> None:
        """With the source repeated, or with the start of it."""
        if not (source.numel() and self._mirrors.has(source) and self._mirrors.can_hold(target)):
            self._mirrors.forget(target)
            return
        values = self._mirrors.read(source).flatten() * factor
        values = values.repeat(-(-target.numel() // source.numel()))[: target.numel()]
        self._mirrors.write(
            target, Values(values.view(target.shape), self._mirrors.is_guessed(source))
        )


def _pairs(call: Call) -> Iterator[tuple[torch.Tensor, torch.Tensor]]:
    first, second = (call[name] for name in call.operator.parameters[:2])
    targets = list(tensors_in(first))
    sources: Iterable[torch.Tensor] = list(tensors_in(second)) or targets
    return zip(itertools.cycle(sources), targets)
