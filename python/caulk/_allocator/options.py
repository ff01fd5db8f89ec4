"""Gathers the allocator's options from PyTorch's settings, CAULK_CONF and keyword arguments."""

import os
import re
from collections.abc import Mapping

from .._base.library import check, library, say, text_from

# The variables of PyTorch's allocator. It reads only the first that is set.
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
    # Expandable segments serve graphs too, and a job may fit only because of that.
    if options.get("backing") == "pages":
        options["graph_backing"] = "pages"
    return options, ignored


def _as_text(options: Mapping[str, object]) -> str:
    return ",".join(f"{key}={value}" for key, value in options.items())


def _merged(winners: str, others: str) -> str:
    return text_from("caulk_python_merge_options", winners, others)


def value_of(key: str, options: str) -> str:
    """Empty if the options do not name the key."""
    return text_from("caulk_python_value_of_option", options, key)


def over_caulk_conf(arguments: Mapping[str, object]) -> str:
    return _merged(_as_text(arguments), os.environ.get("CAULK_CONF", ""))


def apply(options: str) -> None:
    check(library().caulk_configure(os.fsencode(options)))


def configure(arguments: Mapping[str, object]) -> str:
    """Later sources win: PyTorch's settings, CAULK_CONF, then `arguments`.

    Returns the backing that the user named in Caulk's own terms, or an empty text.
    """
    settings = next((os.environ[name] for name in VARIABLES if name in os.environ), "")
    inherited, ignored = from_pytorch(settings)
    own = over_caulk_conf(arguments)
    apply(_merged(own, _as_text(inherited)))
    if "max_split_size" in inherited and uses_pages():
        ignored.append("max_split_size_mb (pages do not need it)")
    if ignored:
        say(f"ignoring these settings of PyTorch's allocator: {', '.join(ignored)}")
    return value_of("backing", own)


def in_force() -> str:
    return text_from("caulk_options")


def uses_pages() -> bool:
    return value_of("backing", in_force()) == "pages"


def set_backing(backing: str) -> None:
    """For later requests, on every GPU."""
    check(library().caulk_set_backing(["segments", "pages"].index(backing)))
