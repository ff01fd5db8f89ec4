"""What one process tells the launcher, through a file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Peak:
    gpu: int
    # All that the process took from the card, but for its context.
    reserved: int
    # None where the allocator keeps no statistics.
    allocated: int | None


@dataclass
class ProcessReport:
    pid: int
    rank: int | None = None
    # "caulk" or "pytorch". Without a compiler it is PyTorch's, whatever was asked.
    allocator: str = "pytorch"
    # When it started CUDA, and when it last wrote this.
    started_at: float = 0
    written_at: float = 0
    peaks: list[Peak] = field(default_factory=list)
    # The sum of all its requests, which shows whether two runs did the same.
    requested: int = 0
    failures: int = 0
    has_run_out: bool = False
    # Where it was stopped, as in "3 steps", and how much more the last of them left than the one
    # before it.
    stopped_after: str | None = None
    growth: int = 0
    # How many ranks there are, if it played one of them for all.
    played_ranks: int | None = None
    # By line, how often an integer, a truth or a size was guessed, and how often a number was.
    guessed_at: dict[str, int] = field(default_factory=dict)
    numbers_read_at: dict[str, int] = field(default_factory=dict)
    tracks_values: bool = False
    uncounted: list[str] = field(default_factory=list)
    # Why this process cannot be simulated at all.
    obstacle: str | None = None

    def write(self, folder: Path) -> None:
        partial = folder / f"{self.pid}.partial"
        partial.write_text(json.dumps(asdict(self)))
        partial.replace(folder / f"{self.pid}.report")


def read_reports(folder: Path) -> list[ProcessReport]:
    records = (json.loads(path.read_text()) for path in folder.glob("*.report"))
    reports = [
        ProcessReport(**each | {"peaks": [Peak(**peak) for peak in each["peaks"]]})
        for each in records
    ]
    return sorted(reports, key=lambda each: (each.rank or 0, each.started_at))
