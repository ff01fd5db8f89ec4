"""Which process of its job this is."""

import functools
import hashlib
import multiprocessing
import os
import re
import socket
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any

from .._base.settings import Settings

# The longest that Linux allows, which leaves room in a file's name.
_LONGEST_HOST = 64
# Two of a thousand hosts then share a digest less than once in a million clusters.
_DIGEST_BYTES = 5


@dataclass(frozen=True)
class Place:
    """A process's place in its job. Each part may be unknown."""

    rank: int | None = None
    ranks: int | None = None
    local_rank: int | None = None
    local_ranks: int | None = None

    @property
    def may_span_hosts(self) -> bool:
        return (self.ranks or 1) > (self.local_ranks or 1)


# By pid, since a forked child is no member of its parent's group.
_places_in_group: dict[int, tuple[int, int]] = {}


def watch_process_group() -> None:
    """Notes the rank as the group is made. Most jobs have destroyed that by the time they end."""
    c10d = sys.modules.get("torch.distributed.distributed_c10d")
    set_default = getattr(c10d, "_update_default_pg", None)
    if c10d is None or set_default is None:
        return

    @functools.wraps(set_default)
    def set_and_note(group: Any) -> None:
        set_default(group)
        # A library may make a group of one in each rank of a larger job.
        if hasattr(group, "rank") and group.size() > 1:
            _places_in_group[os.getpid()] = group.rank(), group.size()

    vars(c10d)["_update_default_pg"] = set_and_note


def place() -> Place:
    """Launchers nest, and each leaves its variables to all below it. So the innermost decides."""
    launchers = [each for each in _by_launchers() if (each.rank, each.local_rank) != (None, None)]
    found = launchers[0] if launchers else Place()
    if (index := _index_in_spawn()) is not None and not _is_given_locally():
        # Under another launcher it is one node's, and the index tells only the local rank.
        found = Place(None if (found.ranks or 1) > 1 else index, local_rank=index)
    if in_group := _places_in_group.get(os.getpid()):
        found = replace(found, rank=in_group[0], ranks=in_group[1])
    return found


def host(settings: Settings) -> str:
    """Fit for a file's name. A digest still tells hosts apart, where no names are kept."""
    name = socket.gethostname()
    if not settings.keeps_names:
        return "host-" + hashlib.blake2s(os.fsencode(name), digest_size=_DIGEST_BYTES).hexdigest()
    return re.sub(r"[^\w.-]", "_", name, flags=re.ASCII)[:_LONGEST_HOST]


def as_notes(settings: Settings) -> dict[str, int | str]:
    known = {name: number for name, number in asdict(place()).items() if number is not None}
    return {
        "local_rank": 0,
        "local_ranks": known.get("local_rank", 0) + 1,
        **known,
        "host": host(settings),
        "launch": settings.launch,
        "launched_at_us": settings.launched_at_us,
        "written_at_us": time.time_ns() // 1000,
    }


def _by_launchers() -> Iterator[Place]:
    """Innermost first."""
    # torchrun, DeepSpeed and accelerate. Lightning sets no RANK, but makes a group.
    yield _in_variables("RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE")
    open_mpi = ("RANK", "SIZE", "LOCAL_RANK", "LOCAL_SIZE")
    yield _in_variables(*(f"OMPI_COMM_WORLD_{each}" for each in open_mpi))
    # sbatch gives its script a SLURM_PROCID too, but no step.
    slurm = _in_variables("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID")
    if (slurm.ranks or 1) > 1:
        # A task with GPUs of its own counts them from 0, so its local rank names none of them.
        has_own_gpus = "SLURM_GPUS_PER_TASK" in os.environ
        local_rank = None if has_own_gpus else slurm.local_rank
        yield replace(slurm, local_rank=local_rank, local_ranks=_slurm_tasks_here())


def _is_given_locally() -> bool:
    """Then this process is a helper of one rank, or has been given a place of its own."""
    return _number_in("LOCAL_RANK") is not None


def _index_in_spawn() -> int | None:
    """`torch.multiprocessing.spawn` passes it only as an argument."""
    process = vars(multiprocessing.current_process())
    if getattr(process.get("_target"), "__module__", None) != "torch.multiprocessing.spawn":
        return None
    return next((each for each in process["_args"] if isinstance(each, int)), None)


def _slurm_tasks_here() -> int | None:
    """The list reads as "8(x2),4", for three nodes."""
    node = _number_in("SLURM_NODEID") or 0
    counts = os.environ.get("SLURM_STEP_TASKS_PER_NODE", "")
    for tasks, nodes in re.findall(r"(\d+)(?:\(x(\d+)\))?", counts):
        if (node := node - int(nodes or 1)) < 0:
            return int(tasks)
    return None


def _in_variables(*variables: str) -> Place:
    return Place(*map(_number_in, variables))


def _number_in(variable: str) -> int | None:
    """A number that is too long to be a rank would make the snapshot unreadable."""
    text = os.environ.get(variable, "").strip()
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else None
