"""Gathers the allocator's options from PyTorch's settings, CAULK_CONF and keyword arguments."""

import os
import re
from collections.abc import Mapping

from ._library import check, library, say

# PyTorch reads only the first of these that is set.
VARIABLES = ("PYTORCH_CUDA_ALLOC_CONF", "PYTORCH_ALLOC_CONF")


def _translate(key: str, value: str) -> tuple[str, str] | None:
    if key == "expandable_segments" and value in ("True", "False"):
        # People turn it off for the sake of IPC or RDMA, which pages would break too.
        return "backing", "pages" if value == "True" else "segments"
    if key == "max_split_size_mb":
        return "max_split_size", f"{value}MiB"
    if key == "roundup_power2_divisions" and value.isdigit():
        return "divisions", "0" if value == "1" else value
    if key == "garbage_collection_threshold":
        return "gc_threshold", value
    if key == "per_process_memory_fraction" and re.fullmatch(r"\d*\.?\d+", value):
        return "limit", f"{float(value) * 100:f}%"
    return None


def items_of(text: str) -> list[str]:
    return re.findall(r"(?:\[[^]]*]|[^,])+", "".join(text.split()))


def from_pytorch(text: str) -> tuple[dict[str, str], list[str]]:
    """Returns the options, and the settings that have no counterpart."""
    options: dict[str, str] = {}
    ignored = []
    for item in items_of(text):
        key, _, value = item.partition(":")
        if option := _translate(key, value):
            options.update([option])
        # PyTorch goes on managing host memory.
        elif not key.startswith("pinned_") and item != "backend:native":
            ignored.append(item)
    return options, ignored


def configure(arguments: Mapping[str, object]) -> dict[str, str]:
    """Later sources win: PyTorch's settings, CAULK_CONF, then `arguments`.

    Returns the options that the user gave in Caulk's own terms.
    """
    settings = next((os.environ[name] for name in VARIABLES if name in os.environ), "")
    options, ignored = from_pytorch(settings)
    own = [item.strip() for item in os.environ.get("CAULK_CONF", "").split(",") if item.strip()]
    own = [item for item in own if item.partition("=")[0].strip() not in arguments]
    own += [f"{key}={value}" for key, value in arguments.items()]
    chosen = {key.strip(): value.strip() for key, _, value in (item.partition("=") for item in own)}

    if "max_split_size" in options and (options | chosen).get("backing") != "segments":
        ignored.append("max_split_size_mb (pages do not need it)")
    inherited = [f"{key}={value}" for key, value in options.items() if key not in chosen]
    check(library().caulk_configure(",".join(inherited + own).encode()))
    if ignored:
        say(f"ignoring these settings of PyTorch's allocator: {', '.join(ignored)}")
    return chosen


def in_force() -> str:
    text: bytes | None = library().caulk_options()
    check(text is None)
    return (text or b"").decode()


def uses_pages() -> bool:
    return "backing=pages" in in_force().split(",")


def set_backing(backing: str) -> None:
    """For later requests, on every GPU."""
    check(library().caulk_set_backing(["segments", "pages"].index(backing)))
