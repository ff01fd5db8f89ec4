"""Least capacity on synthetic workloads that are hard for pages: op_lists.py GENERATOR [SEED]

`GENERATOR NAME SEED` prints lines of `a|f ID SIZE STREAM`. Alone, it names its workloads.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

from memory import POLICIES, print_table, run

POLICIES_COMPARED = [policy for policy in POLICIES if policy.startswith("pytorch")] + ["caulk"]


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
        *rivals, own = run("compare", path, *(f"--policy={each}" for each in POLICIES_COMPARED))
    row = [name]
    for result in (min(rivals, key=lambda each: each["min_capacity"]), own):
        row.append(f"{result['min_capacity'] / result['peak_requested']:.3f}")
        row.append(f"{result['at_min_capacity']['churn_us'] / 1e6:.2f} s")
    return row


def main(generator: str, seed: str = "1") -> None:
    usage = subprocess.run([sys.executable, generator], capture_output=True, text=True).stderr
    names = re.findall(r"\w+(?=\|)|(?<=\|)\w+", usage)
    print("\nLeast capacity over peak requested bytes, and the churn there:")
    header = ["workload", "best of PyTorch", "churn", "caulk", "churn"]
    print_table([header, *(measure(generator, name, seed) for name in names)])


if __name__ == "__main__":
    main(*sys.argv[1:])
