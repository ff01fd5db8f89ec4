"""The options of `caulk run`, which reach each process in its environment."""

import os
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    uses_caulk: bool
    folder: Path
    history: int
    dumps_at_exit: bool
    traces: bool
    keeps_names: bool
    # The `caulk` program itself.
    command: str

    @staticmethod
    def from_environment() -> "Settings":
        return Settings(
            uses_caulk=os.environ["CAULK_RUN_ALLOCATOR"] == "caulk",
            folder=Path(os.environ["CAULK_RUN_FOLDER"]),
            history=int(os.environ["CAULK_RUN_HISTORY"]),
            dumps_at_exit=bool(os.environ.get("CAULK_RUN_DUMP_AT_EXIT")),
            traces=bool(os.environ.get("CAULK_RUN_TRACE")),
            keeps_names=not os.environ.get("CAULK_RUN_NO_NAMES"),
            command=os.environ.get("CAULK_RUN_COMMAND", "caulk"),
        )
