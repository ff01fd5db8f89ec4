"""Checks that includes point one way, from layer to layer and among the core's wings."""

import re
import sys
from pathlib import Path

CORE = "allocator/core/"
# Each wing may include only itself and those before it.
WINGS = ["blocks/", "accounts/", "streams/", "pools/", "backings/", "recovery.", "engine/"]
# No backing may include another. They share only this.
SHARED_BY_BACKINGS = CORE + "backings/segmented."
EVENTS = ["allocator/history/events.", "allocator/history/encoder."]
PICKLES = "allocator/history/pickle_"

# What each part may include, besides itself and the public headers. The longest match applies.
ALLOWED = {
    "include/caulk/": [],
    "include/caulk/memory_resource.": ["cuda"],
    "allocator/base/": [],
    "allocator/history/": ["allocator/base/"],
    "allocator/device/prices.": [],
    "allocator/device/cuda/": ["allocator/base/", "cuda"],
    "allocator/device/sim/": ["allocator/base/", "allocator/device/prices."],
    **{
        CORE + wing: ["allocator/base/", "allocator/device/prices."]
        + [CORE + earlier for earlier in WINGS[:index]]
        for index, wing in enumerate(WINGS)
    },
    "tools/simulated_gpu/cuda/": ["allocator/base/", "cuda"],
    "allocator/api/": ["allocator/base/", CORE + "engine/"],
    "allocator/recorder/": ["allocator/base/", *EVENTS, PICKLES],
    "allocator/torch/recorder_api.": ["allocator/api/", "allocator/recorder/"],
    "allocator/torch/": ["allocator/base/", "allocator/api/"],
    "allocator/torch/default_streams.": ["allocator/api/", "allocator/device/cuda/cuda_driver."],
    "allocator/torch/python_api.": ["allocator/base/", "allocator/api/", *EVENTS],
    # It is compiled on the user's machine, from the wheel's few sources.
    "allocator/torch/adapter/": [
        "allocator/recorder/flight_recorder.",
        "allocator/torch/counted_pools.",
        "allocator/torch/default_streams.",
        "allocator/torch/workspaces.",
    ],
    "tools/boot/": [],
    "tools/simulated_gpu/shadow/": ["tools/boot/"],
    "tools/trace/": [*EVENTS, PICKLES],
    "tools/generate/": ["tools/trace/"],
    "tools/replay/": ["tools/trace/"],
    "tools/logs/": ["tools/trace/"],
    "tools/diagnose/moment/": ["tools/trace/", "tools/logs/"],
    "tools/diagnose/history/": ["tools/trace/", "tools/replay/", "tools/diagnose/moment/"],
    "tools/report/": [
        "tools/trace/",
        "tools/replay/",
        "tools/logs/",
        "tools/diagnose/",
        "report_page.",
    ],
    "tools/gpu_check/": ["allocator/device/cuda/cuda_driver.", "kernels_ptx."],
    "tools/cli/": ["tools/", "allocator/base/host_memory."],
}
# Any quoted name counts, so that one relative to the file's own folder is refused too.
INCLUDE = re.compile(
    r'^\s*#\s*include (?:"|<(?=allocator/|tools/|tests/|bench/|cuda))(\S+)[">]', re.M
)
EVERYWHERE = ["absl/", "caulk/"]
BACKING = re.compile(CORE + r"backings/[^./]+[./]")


def faults_in(path: str, text: str) -> list[str]:
    part = max((each for each in ALLOWED if path.startswith(each)), key=len, default=None)
    if part is None:
        return [f"{path} is in no known layer"]
    backing = BACKING.match(path)
    own = [backing[0], SHARED_BY_BACKINGS] if backing else [part]
    allowed = (*own, *ALLOWED[part], *EVERYWHERE)
    headers = INCLUDE.findall(text)
    return [f"{path} must not include {each}" for each in headers if not each.startswith(allowed)]


def main() -> int:
    roots = map(Path, ["include", "allocator", "tools"])
    paths = sorted(path for root in roots for path in root.rglob("*.[ch]*"))
    faults = [fault for path in paths for fault in faults_in(path.as_posix(), path.read_text())]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
