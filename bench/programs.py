"""Whether `caulk.holders()` names the variable that is to blame, in programs with known faults.

Each runs under Caulk on the test double. The names are taken at its last failure, or at its end.
"""

import contextlib
import csv
import json
import os
import re
import runpy
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import tomllib
from common import BUILD, print_table

CORPUS = BUILD.parent / "tests/programs/corpus"
SHARED = BUILD.parents[1] / "shared/programs"
# The weights and a forward pass can both be larger than what is to blame.
ROWS_READ = 5


@dataclass(frozen=True)
class Case:
    program: Path
    card: str
    gpus: str
    holder: str


def corpus_cases() -> Iterator[Case]:
    for name, truth in tomllib.loads((CORPUS / "truth.toml").read_text()).items():
        if "holder" in truth:
            yield Case(CORPUS / f"{name}.py", truth["card"], "1", truth["holder"])


def shared_cases() -> Iterator[Case]:
    with (SHARED / "truth.tsv").open() as file:
        for row in csv.DictReader(file, delimiter="\t"):
            # One with several GPUs and no verdict needs a launcher.
            if row["holder"] != "-" and row["verdict"] != "any":
                yield Case(SHARED / f"{row['program']}.py", row["card"], row["gpus"], row["holder"])


def run_here(program: str, output: Path) -> None:
    import caulk
    import torch

    def write_names(*_: object) -> None:
        output.write_text(json.dumps([row.name for row in caulk.holders()]))

    caulk.install()
    torch.cuda.init()
    torch._C._cuda_attach_out_of_memory_observer(write_names)
    sys.argv = [program]
    with contextlib.suppress(torch.OutOfMemoryError):
        _variables = runpy.run_path(program, run_name="__main__")
    if not output.exists():
        write_names()


def names_in(case: Case) -> list[str]:
    environment = os.environ | {
        "LD_PRELOAD": str(BUILD / "double/libcuda.so.1"),
        "CAULK_CACHE_DIR": str(BUILD / "adapters"),
        "CAULK_DOUBLE_CAPACITY": case.card,
        "CAULK_DOUBLE_DEVICES": case.gpus,
        # Otherwise transformers goes to the network for kernels.
        "USE_HUB_KERNELS": "NO",
        "HF_HUB_OFFLINE": "1",
    }
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "names.json"
        command = [sys.executable, os.path.abspath(__file__), str(case.program), str(output)]
        done = subprocess.run(
            command, env=environment, cwd=folder, capture_output=True, text=True, check=False
        )
        if not output.exists():
            raise SystemExit(f"{case.program} did not run:\n{done.stderr}")
        names: list[str] = json.loads(output.read_text())
    return names


def score(title: str, cases: Iterator[Case]) -> None:
    rows = []
    for case in cases:
        names = names_in(case)[:ROWS_READ]
        place = next((i for i, name in enumerate(names) if re.search(case.holder, name)), None)
        found = ["", ""] if place is None else [str(place + 1), f"`{names[place]}`"]
        rows.append([case.program.stem, *found])
    named = sum(bool(row[1]) for row in rows)
    caption = f"{title}: {named} of {len(rows)} are named in the first {ROWS_READ} rows."
    print_table(caption, ["Program", "Row", "Name"], rows)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        run_here(sys.argv[1], Path(sys.argv[2]))
    else:
        score("The project's programs", corpus_cases())
        if SHARED.is_dir():
            score("../shared/programs", shared_cases())
