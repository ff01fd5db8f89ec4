"""PEFT's comparison of its methods: whole tuning jobs, in bytes."""

import json
from pathlib import PurePosixPath

from common import Result, print_table

from .errors import Comparison, print_summary
from .simulation import simulate
from .tables import Repository, is_kept_apart

PEFT = Repository("huggingface/peft", "5d602fdbff04c33c1c4de55cda9d4ae1d7cb7e40")
JOBS = {"image-gen": "tune_images", "MetaMathQA": "tune_text"}
# The table does not give the tokens of its longest text, which sets the peak. All its rows read
# the same texts, so this one number was fitted, on the rows for tuning. The limit is 768.
LONGEST_TEXT = 690


def score(is_tuning: bool) -> None:
    groups: dict[str, list[Comparison]] = {}
    for table, job in JOBS.items():
        rows = _read(table, is_tuning)
        (card,) = {row["meta_info"]["system_info"]["accelerator"] for row in rows.values()}
        results = simulate(job, card, [_case(row) for row in rows.values()])
        peaks = groups[f"{table}, peak reserved"] = []
        levels = groups[f"{table}, allocated between steps"] = []
        lines, failures = [], []
        for (name, row), result in zip(rows.items(), results, strict=True):
            if "failure" in result:
                failures.append([name, result["failure"]])
                continue
            real = row["train_info"]
            peaks.append(Comparison(real["accelerator_memory_max"], result["reserved"]))
            levels.append(Comparison(real["metrics"][0]["mem allocated avg"], result["allocated"]))
            lines.append([name, *peaks[-1].cells(), *levels[-1].cells()])
        header = ["Row", "Peak reserved", "Simulated", "Error"]
        header += ["Allocated between steps", "Simulated", "Error"]
        print_table(f"PEFT's {table} on an {card}, in MiB:", header, lines)
        if failures:
            print_table(
                f"{len(failures)} of its {len(rows)} did not run:", ["Row", "Why"], failures
            )
    print_summary("PEFT:", groups)


def _read(table: str, is_tuning: bool) -> dict[str, Result]:
    paths = map(PurePosixPath, PEFT.files(f"method_comparison/{table}/results"))
    return {
        path.stem: json.loads(PEFT.read(str(path)))
        for path in paths
        if path.suffix == ".json" and is_kept_apart(path.stem) != is_tuning
    }


def _case(row: Result) -> Result:
    """The row's settings, and none of its memory."""
    settings, totals = row["run_info"], row["train_info"]["metrics"][-1]
    case = {
        "train_config": settings["train_config"],
        "peft_config": settings["peft_config"],
        "trained": row["train_info"]["num_trainable_params"],
    }
    if tokens := totals.get("train total tokens"):
        case |= {"mean_length": round(tokens / totals["train samples"]), "longest": LONGEST_TEXT}
    return case
