"""timm's largest batches on real cards. Each row is a batch that ran, and the next that failed."""

import collections
import csv
import hashlib
import json
import os
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, get_args

from caulk._base.settings import Settings, Simulation
from caulk._simulate.answer import Answer, Word
from caulk._simulate.cards import card_named
from caulk._simulate.trial import run_trial
from common import print_table

from .tables import Repository, is_kept_apart

TIMM = Repository("huggingface/pytorch-image-models", "aa4b5850c1543fa488abf260f18390eda46cf85d")
# It has the tables' PyTorch, since where that keeps cuBLAS's workspace decides many rows.
PYTHON = Path(__file__).resolve().parents[2] / ".deps/timm/bin/python"
JOB = Path(__file__).with_name("jobs") / "classify_images.py"
# Of the 400 or so on each side of the split, so that a rerun takes under an hour of one core.
ROWS = 200
# Few enough that the cores finish together.
ROWS_PER_TRIAL = 10
CRASHED = "crashed"
OUTCOMES = (*get_args(Word), CRASHED)


class Table(NamedTuple):
    file: str
    card: str
    # Batches were tried downwards from this one, so a row that has it met no limit.
    first_batch: int
    # No table records its flags. With this one resnet50_gn is nearly as fast as resnet50, and
    # without it half as fast. That all were reparameterized shows in RepVGG's count of parameters.
    has_fast_norm: bool


TABLES = (
    Table("cu128-4090", "rtx4090", 1024, has_fast_norm=True),
    Table("cu130-5090", "rtx5090", 1024, has_fast_norm=False),
    Table("cu130-pro6000maxq", "rtx-pro-6000", 2048, has_fast_norm=True),
)


class Row(NamedTuple):
    table: Table
    model: str
    size: int
    ran: int

    @property
    def failed(self) -> int:
        """The batches are the powers of two, and those halfway between."""
        return self.ran + max(1, (1 << self.ran.bit_length()) // 4)


def score(is_tuning: bool) -> None:
    rows = sorted(_read(is_tuning), key=_place_in_draw)[:ROWS]
    by_table = [[row for row in rows if row.table == table] for table in TABLES]
    groups = [
        each[start : start + ROWS_PER_TRIAL]
        for each in by_table
        for start in range(0, len(each), ROWS_PER_TRIAL)
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        outcomes = {row: pair for each in pool.map(_simulate, groups) for row, pair in each.items()}
    misses = [
        [row.table.card, row.model, str(row.size), f"{row.ran}: {ran}", f"{row.failed}: {failed}"]
        for row, (ran, failed) in outcomes.items()
        if ran in ("no", CRASHED) or failed == "fits"
    ]
    print_table("timm's rows that miss:", ["Card", "Model", "Size", "Ran", "Failed"], misses)
    names = {table.card: each for table, each in zip(TABLES, by_table, strict=True)} | {"All": rows}
    print_table(
        "timm's batches, and the answer for PyTorch's allocator:",
        ["Card", "The batch really", "Rows", *OUTCOMES],
        (
            [name, fate, str(len(each)), *_shares([outcomes[row][index] for row in each])]
            for name, each in names.items()
            for index, fate in enumerate(("ran", "failed"))
        ),
    )


def _read(is_tuning: bool) -> list[Row]:
    """A model is on one side of the split, whatever its size and card."""
    rows = (
        Row(table, each["model"], int(each["infer_img_size"]), int(each["infer_batch_size"]))
        for table in TABLES
        for each in csv.DictReader(
            TIMM.read(f"results/benchmark-infer-amp-nchw-pt291-{table.file}.csv").splitlines()
        )
    )
    bracketed = (row for row in rows if row.ran < row.table.first_batch)
    return [row for row in bracketed if is_kept_apart(row.model) != is_tuning]


def _place_in_draw(row: Row) -> bytes:
    return hashlib.sha256(f"{row.table.card} {row.model} {row.size}".encode()).digest()


def _simulate(rows: list[Row]) -> dict[Row, tuple[str, str]]:
    """As `caulk fit` does, but with a process of one trial for each batch."""
    table = rows[0].table
    cases = [
        (row.model, row.size, batch, table.has_fast_norm)
        for row in rows
        for batch in (row.ran, row.failed)
    ]
    simulation = Simulation(steps=10, is_open_ended=True, stops_at_failure=True)
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as log:
        (listed := Path(folder, "cases.json")).write_text(json.dumps(cases))
        # The tests' PyTorch is on the path.
        command = ["env", "-u", "PYTHONPATH", str(PYTHON), str(JOB), str(listed)]
        settings = Settings(uses_caulk=False, folder=Path(folder))
        trial = run_trial(command, settings, card_named(table.card), simulation, False, log)
        log.seek(0)
        output = log.read().decode(errors="replace")
    ends = re.findall(r"^ended (\d+) (-?\d+)$", output, re.MULTILINE)
    if len(ends) != len(cases):
        raise SystemExit(output)
    print(f"{len(rows)} more rows of the {table.card} are done", file=sys.stderr)
    reports = {each.pid: each for each in trial.reports}
    outcomes = []
    for pid, status in ends:
        if int(pid) not in reports:
            raise SystemExit(f"a case ended before it used the GPU:\n{output}")
        alone = replace(trial, status=int(status), reports=[reports[int(pid)]])
        outcomes.append(CRASHED if alone.has_crashed else Answer(alone).word)
    return dict(zip(rows, zip(outcomes[::2], outcomes[1::2], strict=True), strict=True))


def _shares(outcomes: list[str]) -> list[str]:
    counts = collections.Counter(outcomes)
    return [f"{counts[each]} ({counts[each] / max(1, len(outcomes)):.1%})" for each in OUTCOMES]
