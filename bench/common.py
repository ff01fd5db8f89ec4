"""What the benchmarks share: running the command, and printing tables."""

import json
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parents[1] / "build"
CAULK = BUILD / "bin/caulk"
ON_SIMULATED_GPU = {
    "LD_PRELOAD": str(BUILD / "simulated_gpu/libcuda.so.1"),
    "CAULK_CACHE_DIR": str(BUILD / "adapters"),
}
EXPANDABLE = "pytorch:expandable_segments:True"
# A card of this many times the peak is a tight fit.
TIGHT = 1.02
Result = dict[str, Any]


def run(*arguments: object, policies: Iterable[str]) -> list[Result]:
    command = [str(CAULK), *map(str, arguments), *(f"--policy={each}" for each in policies)]
    done = subprocess.run([*command, "--json"], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise SystemExit(done.stderr)
    results: list[Result] = json.loads(done.stdout)["results"]
    return results


def choose(paths: list[str]) -> list[Result]:
    """Each trace's busiest device, if it needs 2 GiB: below that, one segment decides a ratio."""
    chosen: dict[tuple[int, int], Result] = {}
    for path in paths:
        devices = run("replay", path, policies=["pytorch"])
        busiest = max(devices, key=lambda each: each["operations"], default=None)
        if busiest is not None and busiest["frees"] > 1 and busiest["peak_requested"] >= 2 << 30:
            # Ranks of one job often repeat each other.
            chosen.setdefault((busiest["operations"], busiest["peak_requested"]), busiest)
    return list(chosen.values())


def tightest(result: Result) -> str:
    """The least capacity over the peak, and the churn there."""
    if result["min_capacity"] is None:
        return "none fits"
    ratio = result["min_capacity"] / result["peak_requested"]
    return f"{ratio:.3f}, {result['at_min_capacity']['churn_us'] / 1e6:.2f} s"


def print_table(caption: str, header: list[str], rows: Iterable[list[str]]) -> None:
    print(f"{caption}\n")
    for row in (header, ["---"] * len(header), *rows):
        print(f"| {' | '.join(row)} |")
    print(flush=True)
