"""What the shadow knows of a failed run, and would take with it when it is dropped."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from .shadow import Job

# Enough for a traceback.
_LOG_LINES = 30
_LOG_BYTES = 16 << 10
# The last logs to be opened are the likeliest to be the job's.
_LOGS_SHOWN = 2
# A write that failed may have left this much unused.
_FULL_BYTES = 64 << 20


def clues_to_failure(job: Job, store: Path) -> Iterator[str]:
    names = {each.backing: each.path for each in job.changes}
    for log in job.logs[-_LOGS_SHOWN:]:
        if log in names and (lines := _last_lines(log)):
            yield f"{os.path.relpath(names[log])}, which is not kept, ended with:"
            yield from (f"  {line}" for line in lines)
    shadow = f"The shadow of the files is in {tempfile.gettempdir()}, which"
    if job.has_lacked_room or shutil.disk_usage(store).free < _FULL_BYTES:
        yield f"{shadow} has too little room. Set TMPDIR to a larger disk."
    if os.statvfs(store).f_flag & os.ST_NOEXEC:
        yield f"{shadow} lets no program or library in it run. Set TMPDIR to another folder."


def _last_lines(log: Path) -> list[str]:
    with contextlib.suppress(OSError), log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _LOG_BYTES))
        return file.read().decode(errors="replace").splitlines()[-_LOG_LINES:]
    return []
