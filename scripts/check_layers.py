"""Checks that includes point one way. A directory may include itself and those listed for it."""

import re
import sys
from pathlib import Path

ALLOWED = {
    "include/caulk": [],
    "allocator/base": [],
    "allocator/history": ["allocator/base"],
    "allocator/device": ["allocator/base"],
    "allocator/core": ["allocator/base"],
    "allocator/api": ["allocator/base", "allocator/core"],
    "allocator/torch": ["allocator/base", "allocator/api"],
    "tools/trace": [],
    "tools/generate": ["tools/trace"],
    "tools/replay": ["tools/trace"],
    "tools/diagnose": ["tools/trace", "tools/replay"],
    "tools/report": ["tools/trace", "tools/replay", "tools/diagnose"],
    "tools/cli": [
        "tools/trace",
        "tools/replay",
        "tools/diagnose",
        "tools/report",
        "tools/generate",
    ],
}
INCLUDE = re.compile(r'^#include ["<]((?:allocator|tools|tests|bench)/\S+|cuda\S*)[">]', re.M)
MAY_INCLUDE_CUDA = ("allocator/device/cuda_", "include/caulk/memory_resource.hpp")


def faults_in(path: Path) -> list[str]:
    layer = "/".join(path.parts[:2])
    if layer not in ALLOWED:
        return [f"{path} is in no known layer"]
    allowed = tuple(f"{each}/" for each in [layer, *ALLOWED[layer]])
    if path.as_posix().startswith(MAY_INCLUDE_CUDA):
        allowed += ("cuda",)
    headers = INCLUDE.findall(path.read_text())
    return [f"{path} must not include {each}" for each in headers if not each.startswith(allowed)]


def main() -> int:
    roots = map(Path, ["include", "allocator", "tools"])
    paths = [path for root in roots for path in root.rglob("*.[ch]*")]
    faults = [fault for path in sorted(paths) for fault in faults_in(path)]
    for fault in faults:
        print(fault, file=sys.stderr)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
