"""Lets rank 0 play a whole job over NCCL, whose other ranks are taken to be like it."""

import functools
import importlib
import inspect
import os
from collections.abc import Callable
from typing import Any

import torch.distributed as dist


def play_first_rank(gpus: int, on_playing: Callable[[int], None]) -> None:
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
                os._exit(0)
            ranks = _chosen(given, "world_size", otherwise=gpus)
            for name, value in (("RANK", 0), ("LOCAL_RANK", 0), ("WORLD_SIZE", ranks)):
                os.environ.setdefault(name, str(value))
            given.update(init_method=None, store=dist.HashStore(), rank=0, world_size=ranks)
            on_playing(ranks)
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


def _chosen(given: dict[str, Any], parameter: str, otherwise: int) -> int:
    number = given.get(parameter, -1)
    return int(number if number >= 0 else os.environ.get(parameter.upper(), otherwise))
