"""Notices a model that is partly off the GPU, as `device_map="auto"` leaves a large one."""

import collections
import itertools
import weakref
from collections.abc import Iterator

import torch

# Less than this share of a model is a table or a counter that belongs on the CPU.
_SHARE_WORTH_SAYING = 0.01


class Placement:
    def __init__(self) -> None:
        # By the name of a model's class, the bytes of its parameters that are not on a GPU.
        self.off_gpu: dict[str, int] = {}
        self._seen: weakref.WeakValueDictionary[int, torch.nn.Module] = (
            weakref.WeakValueDictionary()
        )

    def look_at(self, model: torch.nn.Module) -> None:
        """As it is called. Its layers are called after it, and so have been seen."""
        if id(model) in self._seen:
            return
        self._seen.update((id(each), each) for _, each in torch.nn.Module.named_modules(model))
        sizes: collections.Counter[str] = collections.Counter()
        with torch._C.DisableTorchFunction():
            for each in parameters_of(model):
                sizes[each.device.type] += each.numel() * each.element_size()
        # Accelerate leaves an offloaded parameter on the meta device, until its layer runs.
        off_gpu = sizes["cpu"] + sizes["meta"]
        if sizes["cuda"] and off_gpu > _SHARE_WORTH_SAYING * sizes.total():
            self.off_gpu[type(model).__name__] = off_gpu


def parameters_of(model: torch.nn.Module) -> Iterator[torch.Tensor]:
    """Some models have an attribute of their own that is named `parameters`."""
    return (each for _, each in torch.nn.Module.named_parameters(model))


def uses_gpu(model: torch.nn.Module, inputs: tuple[object, ...]) -> bool:
    """A data set's transforms are modules too, and are called for each sample."""
    tensors = itertools.chain(parameters_of(model), inputs)
    return any(isinstance(each, torch.Tensor) and not each.is_cpu for each in tensors)
