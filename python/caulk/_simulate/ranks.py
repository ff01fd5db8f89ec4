"""Lets rank 0 play a whole job over NCCL, whose other ranks are taken to be like it."""

import functools
import importlib
import inspect
import os
from collections.abc import Callable
from typing import Any, NoReturn

import torch.distributed as dist

from .effects.patching import Function, wrap
from .held_ranks import tell_other_ranks


def play_first_rank(
    gpus: int, on_playing: Callable[[int], None], leave: Callable[[], NoReturn]
) -> None:
    """`on_playing` is told how many ranks there are. A job without NCCL runs all of its own."""
    if not dist.is_available():
        return
    start = dist.init_process_group
    form_group = dist.distributed_c10d._new_process_group_helper
    is_playing = False

    @functools.wraps(start)
    def start_alone(*arguments: Any, **options: Any) -> None:
        nonlocal is_playing
        given = inspect.signature(start).bind(*arguments, **options).arguments
        is_playing = "nccl" in str(given.get("backend") or "nccl").lower()
        if is_playing:
            if _chosen(given, "rank", otherwise=0) != 0:
                leave()
            ranks = _chosen(given, "world_size", otherwise=gpus)
            _stand_in_for_launcher(ranks)
            given.update(init_method=None, store=dist.HashStore(), rank=0, world_size=ranks)
            on_playing(ranks)
        tell_other_ranks(given["world_size"] if is_playing else None)
        start(**given)

    @functools.wraps(form_group)
    def form_group_alone(*arguments: Any, **options: Any) -> Any:
        given = inspect.signature(form_group).bind(*arguments, **options).arguments
        if is_playing and "gloo" in given["backend"]:
            # Gloo would wait for the other ranks. PyTorch's own fake does not.
            importlib.import_module("torch.testing._internal.distributed.fake_pg")
            given["backend"] = dist.Backend(given["backend"].replace("gloo", "fake"))
        return form_group(**given)

    dist.distributed_c10d._new_process_group_helper = form_group_alone
    for module in (dist, dist.distributed_c10d, dist.device_mesh):
        module.init_process_group = start_alone
    _launch_what_shards(gpus)


def _stand_in_for_launcher(ranks: int) -> None:
    place = {"RANK": 0, "LOCAL_RANK": 0, "WORLD_SIZE": ranks}
    # Libraries insist on an address, though nothing listens there.
    for name, value in (place | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 29500}).items():
        os.environ.setdefault(name, str(value))


def _launch_what_shards(gpus: int) -> None:
    """These libraries make a group only under a launcher, and FSDP and DeepSpeed need one."""

    def launch_if(is_sharded: object) -> None:
        if is_sharded and gpus > 1:
            _stand_in_for_launcher(gpus)

    def check_arguments(check: Function, arguments: Any) -> Any:
        launch_if(getattr(arguments, "fsdp", None) or getattr(arguments, "deepspeed", None))
        return check(arguments)

    def make_plugin(make: Function, /, *arguments: Any, **options: Any) -> Any:
        launch_if(True)
        return make(*arguments, **options)

    wrap("transformers.training_args:TrainingArguments.__post_init__", check_arguments)
    for plugin in ("DeepSpeedPlugin", "FullyShardedDataParallelPlugin"):
        wrap(f"accelerate.utils.dataclasses:{plugin}.__post_init__", make_plugin)


def _chosen(given: dict[str, Any], parameter: str, otherwise: int) -> int:
    number = given.get(parameter, -1)
    return int(number if number >= 0 else os.environ.get(parameter.upper(), otherwise))
