"""The time of `torch.empty` and its free from Python, with the flight recorder and without.

Each set-up is a process on the simulated GPU. They take turns, so a slow spell falls on all alike.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from typing import Any

from common import BUILD, CAULK, print_table

CALLS = 5000
TURNS = 100
DEPTH = 20


def time_calls(call: Callable[[], object], depth: int = DEPTH) -> float:
    """Nanoseconds for each, from under as many frames as a model's code has."""
    if depth > 0:
        return time_calls(call, depth - 1)
    start = time.perf_counter_ns()
    for _ in range(CALLS):
        call()
    return (time.perf_counter_ns() - start) / CALLS


def serve() -> None:
    import torch

    gpu = torch.device("cuda", 0)
    calls: dict[str, Callable[[], Any]] = {
        "empty": lambda: torch.empty(1 << 20, device=gpu),
        "capture": lambda: torch._C._profiler.gather_traceback(True, False, False),
        "nothing": lambda: torch._C._profiler.gather_traceback(False, False, False),
    }
    for line in sys.stdin:
        print(time_calls(calls[line.strip()]), flush=True)


def start(folder: str, allocator: str, *options: str) -> subprocess.Popen[str]:
    command = [str(CAULK), "run", "--allocator", allocator, *options]
    simulated_gpu = {"LD_PRELOAD": str(BUILD / "simulated_gpu/libcuda.so.1")}
    return subprocess.Popen(
        [*command, "--", sys.executable, os.path.abspath(__file__), "--serve"],
        env=os.environ | simulated_gpu | {"CAULK_CACHE_DIR": str(BUILD / "adapters")},
        cwd=folder,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def ask(server: subprocess.Popen[str], call: str) -> float:
    assert server.stdin is not None and server.stdout is not None
    print(call, file=server.stdin, flush=True)
    return float(server.stdout.readline())


def main(folder: str) -> None:
    servers = {
        (allocator, records): start(folder, allocator, *([] if records else ["--history", "0"]))
        for allocator in ("pytorch", "caulk")
        for records in (False, True)
    }
    cases = [(*setup, "empty") for setup in servers]
    cases += [("caulk", False, call) for call in ("capture", "nothing")]
    turns = [[ask(servers[each[:2]], each[2]) for each in cases] for _ in range(TURNS)]
    for server in servers.values():
        server.communicate()
    # Past the first half, each history is full and drops an event for each that it takes.
    best = dict(zip(cases, map(min, zip(*turns[TURNS // 2 :], strict=True)), strict=True))

    capture = best["caulk", False, "capture"] - best["caulk", False, "nothing"]
    rows = []
    for allocator, name in (("pytorch", "PyTorch"), ("caulk", "Caulk")):
        plain, recorded = (best[allocator, records, "empty"] for records in (False, True))
        rows.append(
            [name, *(f"{each:,.0f}" for each in (plain, recorded, recorded - plain - capture))]
        )
    caption = (
        f"Nanoseconds for `torch.empty` and its free. Capturing the stack takes {capture:,.0f}."
    )
    print_table(caption, ["Allocator", "Plain", "Recorded", "Recorder, less the capture"], rows)


if __name__ == "__main__":
    if sys.argv[1:] == ["--serve"]:
        serve()
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(scratch)
