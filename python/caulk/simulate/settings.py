"""What the launcher asks of each process, through its environment."""

import json
import os
from dataclasses import asdict, dataclass

_VARIABLE = "CAULK_SIMULATION"


@dataclass(frozen=True)
class Request:
    gpus: int = 1
    # None runs the whole program.
    steps: int | None = None
    has_real_saves: bool = False
    tracks_values: bool = True
    # A search wants to know only whether memory runs out.
    stops_at_failure: bool = False


@dataclass(frozen=True)
class Settings:
    request: Request
    card: str
    # Shared by the run's processes, and removed after it.
    folder: str

    def added_to(self, environment: dict[str, str]) -> dict[str, str]:
        # Some launchers pass on PYTHONPATH alone. boot/_start.py looks for this mark in it.
        boot = environment["CAULK_FIRST_IN_PYTHONPATH"].partition(":")[0]
        paths = {
            name: environment[name].replace(boot, f"{boot}:{boot}/simulation", 1)
            for name in ("PYTHONPATH", "CAULK_FIRST_IN_PYTHONPATH")
        }
        return environment | paths | {_VARIABLE: json.dumps(asdict(self))}

    @staticmethod
    def from_environment() -> "Settings":
        fields = json.loads(os.environ[_VARIABLE])
        return Settings(**fields | {"request": Request(**fields["request"])})
