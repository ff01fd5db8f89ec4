"""Memory and modelled driver cost, for Caulk beside PyTorch's settings: memory.py TRACE...

Each trace counts once, on its busiest device, and only if it needs 2 GiB or more: below that,
the size of one segment decides the ratios.
"""

import json
import subprocess
import sys
from pathlib import Path
from statistics import geometric_mean
from typing import Any

CAULK = Path(__file__).resolve().parents[1] / "build/bin/caulk"
RIVAL = "pytorch:expandable_segments:True"
POLICIES = [
    "pytorch",
    "pytorch:max_split_size_mb:128",
    RIVAL,
    "caulk:backing=segments,max_split_size=128MiB",
    "caulk",
    "caulk:max_slack=1%",
]
TIGHT = 1.02
Result = dict[str, Any]


def run(*arguments: object) -> list[Result]:
    output = subprocess.check_output([str(CAULK), *map(str, arguments), "--json"])
    results: list[Result] = json.loads(output)["results"]
    return results


def choose(paths: list[str]) -> list[Result]:
    chosen: dict[tuple[int, int], Result] = {}
    for path in paths:
        devices = run("replay", path, "--policy", "pytorch")
        busiest = max(devices, key=lambda each: each["operations"], default=None)
        has_frees = busiest is not None and busiest["frees"] > 1
        if busiest is not None and has_frees and busiest["peak_requested"] >= 2 << 30:
            # Ranks of one job often repeat each other.
            chosen.setdefault((busiest["operations"], busiest["peak_requested"]), busiest)
    return list(chosen.values())


def measure(trace: Result) -> dict[str, tuple[Result, Result]]:
    """For each policy, its results with no cap and on a tight card."""
    options = [trace["trace"], "--device", trace["device"], "--empty-cache", "ignore"]
    options += [f"--policy={policy}" for policy in POLICIES]
    uncapped = run("compare", *options, "--capacity", "unlimited")
    tight = run("replay", *options, "--capacity", int(trace["peak_requested"] * TIGHT))
    return dict(zip(POLICIES, zip(uncapped, tight, strict=True), strict=True))


def spread(results: list[Result], key: str) -> str:
    ratios = [result[key] / result["peak_requested"] for result in results]
    return f"{geometric_mean(ratios):.4f} / {max(ratios):.3f}"


def seconds(results: list[Result], key: str) -> str:
    return f"{sum(result[key] for result in results) / 1e6:.2f} s"


def print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print(
            "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip()
        )


def main(paths: list[str]) -> None:
    traces = [measure(trace) for trace in choose(paths)]
    if not traces:
        print("No trace has a history that needs 2 GiB or more, so memory is not compared.")
        return

    print(f"{len(traces)} traces. Ratios are to peak requested bytes: geometric mean / worst.")
    rows = [["policy", "reserved, no cap", "churn, no cap", "least capacity", f"fit at {TIGHT}"]]
    for policy in POLICIES:
        uncapped = [trace[policy][0] for trace in traces]
        fitting = sum(trace[policy][1]["fits"] for trace in traces)
        memory = [spread(uncapped, "peak_reserved"), seconds(uncapped, "churn_us")]
        rows.append([policy, *memory, spread(uncapped, "min_capacity"), str(fitting)])
    print_table(rows)

    pair = [RIVAL, "caulk"]
    shared = [trace for trace in traces if all(trace[policy][1]["fits"] for policy in pair)]
    print(f"\nAt a capacity of {TIGHT}, summed over the {len(shared)} traces where both fit:")
    rows = [["policy", "growth", "churn", "host waits"]]
    for policy in pair:
        tight = [trace[policy][1] for trace in shared]
        waits = str(sum(result["host_waits"] for result in tight))
        rows.append([policy, seconds(tight, "growth_us"), seconds(tight, "churn_us"), waits])
    print_table(rows)


if __name__ == "__main__":
    main(sys.argv[1:])
