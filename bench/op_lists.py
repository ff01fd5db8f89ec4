"""Least capacity on synthetic workloads that are hard for pages: op_lists.py GENERATOR [SEED]

`GENERATOR NAME SEED` prints lines of `a|f ID SIZE STREAM`. Alone, it names its workloads.
"""

import math
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from common import print_table, run, tightest

POLICIES = ["pytorch", "pytorch:max_split_size_mb:128", "pytorch:expandable_segments:True", "caulk"]


def as_trace(op_list: str) -> str:
    lines = ["caulk-trace 1"]
    for kind, block, size, stream in map(str.split, op_list.splitlines()):
        lines.append(f"alloc {block} {size} stream={stream}" if kind == "a" else f"free {block}")
    return "\n".join(lines)


def measure(generator: str, name: str, seed: str) -> list[str]:
    op_list = subprocess.check_output([sys.executable, generator, name, seed], text=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, name)
        path.write_text(as_trace(op_list))
        *rivals, own = run("compare", path, policies=POLICIES)
    return [
        name,
        tightest(min(rivals, key=lambda each: each["min_capacity"] or math.inf)),
        tightest(own),
    ]


def main(generator: str, seed: str = "1") -> None:
    usage = subprocess.run([sys.executable, generator], capture_output=True, text=True).stderr
    names = re.findall(r"\w+(?=\|)|(?<=\|)\w+", usage)
    rows = (measure(generator, name, seed) for name in names)
    caption = "Workloads that are hard for pages: least capacity, and churn there."
    print_table(caption, ["Workload", "Best of PyTorch's three settings", "Caulk"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
