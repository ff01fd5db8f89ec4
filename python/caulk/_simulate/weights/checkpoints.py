"""Tells whether a folder has a checkpoint, and makes a hollow one for a model."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..tensor_files import write_tensors

# What transformers and diffusers call a checkpoint in one file, with or without a variant.
_WHOLE = re.compile(r"(model|(diffusion_)?pytorch_model)(\.\w+)?\.(safetensors|bin)")
_LFS_POINTER = b"version https://git-lfs"
# Linux refuses one private mapping that is larger than the host's memory, even if it is all holes.
_SHARD_BYTES = 1 << 30


def has_config_alone(folder: Path) -> bool:
    """Shards count only if all are there, and a pointer of Git LFS does not count."""
    return (folder / "config.json").is_file() and not (
        any(_WHOLE.fullmatch(each.name) and _has_content(each) for each in folder.iterdir())
        or any(map(_has_its_shards, folder.glob("*.index*.json")))
    )


def _has_content(file: Path) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return stream.read(len(_LFS_POINTER)) != _LFS_POINTER


def _has_its_shards(index: Path) -> bool:
    if not _has_content(index):
        return False
    try:
        shards = set(json.loads(index.read_bytes())["weight_map"].values())
    except (AttributeError, KeyError, TypeError, ValueError):
        # The library is left to say what is wrong with it.
        return True
    return all(_has_content(index.parent / name) for name in shards)


def tensors_of(build: Callable[[], Any], dtype: Any) -> dict[str, Any]:
    """What a checkpoint of the model holds: parameters as `dtype`, and tied ones only once."""
    import torch

    with torch.random.fork_rng(devices=[]):
        try:
            model = _with_parameters_on_meta(build)
        except RuntimeError:
            # A parameter is too large even to be reserved on the host.
            with torch.device("meta"):
                model = build()
    first_names: dict[int, str] = {}
    return {
        name: torch.empty_like(each, dtype=dtype)
        if each.is_meta and each.is_floating_point()
        else each
        for name, each in model.state_dict(keep_vars=True).items()
        if isinstance(each, torch.Tensor) and first_names.setdefault(id(each), name) == name
    }


def _with_parameters_on_meta(build: Callable[[], Any]) -> Any:
    """Buffers stay real, since they hold such things as tables of indices."""
    import torch

    def to_meta(_module: object, _name: str, parameter: torch.Tensor) -> torch.Tensor:
        if parameter.is_meta:
            return parameter
        return torch.nn.Parameter(parameter.to("meta"), parameter.requires_grad)

    hook = torch.nn.modules.module.register_module_parameter_registration_hook(to_meta)
    with hook, torch.device("cpu"):
        return build()


def write_checkpoint(tensors: dict[str, Any], folder: Path) -> dict[str, str]:
    """A tensor on the meta device becomes a hole. Returns the name of each tensor's file."""
    files: dict[str, str] = {}
    for number, shard in enumerate(_shards_of(tensors)):
        path = folder / f"hollow-{number:05}.safetensors"
        write_tensors(path, shard, {"format": "pt"})
        files |= dict.fromkeys(shard, path.name)
    return files


def _shards_of(tensors: dict[str, Any]) -> Iterator[dict[str, Any]]:
    shard: dict[str, Any] = {}
    size = 0
    for name, tensor in tensors.items():
        if shard and size + tensor.nbytes > _SHARD_BYTES:
            yield shard
            shard, size = {}, 0
        shard[name] = tensor
        size += tensor.nbytes
    yield shard
