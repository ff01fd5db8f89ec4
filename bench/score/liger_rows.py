"""The plain layers that Liger-Kernel measured beside its own: single operators, in bytes."""

import csv
import json
from collections import defaultdict
from typing import NamedTuple

from common import Result, print_table

from .errors import MIB, Comparison, print_summary
from .jobs.layers import LAYERS
from .simulation import simulate
from .tables import Repository, is_kept_apart

LIGER = Repository("linkedin/Liger-Kernel", "ead96b618e5c67bddc6a6e9bcb99bfe6b5ab661c")
PLAIN_PROVIDERS = ("torch", "huggingface")


class Series(NamedTuple):
    """Rows that differ only in one size. They say much the same, so they are split together."""

    layer: str
    passes: str
    varied: str
    settings: str
    card: str


def score(is_tuning: bool) -> None:
    table = _read(is_tuning)
    stock = [series for series in table if series.layer in LAYERS]
    comparisons: list[Comparison] = []
    lines, failures = [], []
    for card in sorted({series.card for series in stock}):
        chosen = [series for series in stock if series.card == card]
        results = simulate("layers", card, [_case(series, table[series]) for series in chosen])
        for series, result in zip(chosen, results, strict=True):
            name = [series.layer, series.passes, card.removeprefix("NVIDIA ")]
            if "failure" in result:
                failures.append([*name, str(len(table[series])), result["failure"]])
                continue
            for (size, real), peak in zip(table[series].items(), result["allocated"], strict=True):
                comparisons.append(Comparison(real, peak))
                lines.append([*name, f"{series.varied} = {size}", *comparisons[-1].cells()])
    header = ["Layer", "Pass", "Card"]
    caption = "Liger-Kernel's plain layers, in MiB:"
    print_table(caption, [*header, "Size", "Peak allocated", "Simulated", "Error"], lines)
    if failures:
        print_table("These did not run:", [*header, "Rows", "Why"], failures)
    others = sum(len(rows) for series, rows in table.items() if series not in stock)
    print_summary(
        f"Liger-Kernel, without {others} rows of layers that no stock library has:",
        {"Peak allocated": comparisons},
    )


def _read(is_tuning: bool) -> dict[Series, dict[int, float]]:
    """The bytes at each size."""
    table: dict[Series, dict[int, float]] = defaultdict(dict)
    columns = ["kernel_name", "kernel_operation_mode", "x_name"]
    columns += ["extra_benchmark_config_str", "gpu_name"]
    for row in csv.DictReader(LIGER.read("benchmark/data/all_benchmark_data.csv").splitlines()):
        series = Series(*(row[column] for column in columns))
        is_plain = row["metric_name"] == "memory" and row["kernel_provider"] in PLAIN_PROVIDERS
        if is_plain and is_kept_apart(" ".join(series)) != is_tuning:
            table[series][int(row["x_value"])] = float(row["y_value_50"]) * MIB
    return table


def _case(series: Series, rows: dict[int, float]) -> Result:
    settings = json.loads(series.settings) | {"pass": series.passes}
    return {"layer": series.layer, "sizes": [settings | {series.varied: size} for size in rows]}
