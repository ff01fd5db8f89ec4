"""A job that gets through leaves nothing, so its last failure would go on answering for the folder.

The next run therefore leaves a snapshot in any case: an empty one as it starts, since it may be
killed as Ray's workers are, and a whole one in its place if it ends well. So does each run after
it, until one has ended well.
"""

import contextlib
from pathlib import Path

from .._base.settings import Settings
from . import files, identity
from .snapshot import Taken, write

REASON = "rerun"
_REASON_OF_START = "start"
_REASONS_OF_FAILURE = ("oom", "rescue", "overflow")


def standing_failure(folder: Path) -> int | None:
    """When the last failure was written, unless a later run has ended well."""
    failure = files.last_written(folder, *_REASONS_OF_FAILURE)
    return failure if failure > files.last_written(folder, REASON) else None


def is_due(settings: Settings) -> bool:
    """Whether this run follows one that failed, and none of its own processes has."""
    failure = settings.standing_failure
    return bool(failure) and failure == files.last_written(settings.folder, *_REASONS_OF_FAILURE)


def note_start(settings: Settings) -> None:
    if is_due(settings):
        notes = {"process": identity.as_notes(settings)}
        with contextlib.suppress(OSError), files.claim_snapshot(settings, _REASON_OF_START) as path:
            write(Taken({"segments": [], "device_traces": [], "caulk": notes}, {}), path)


def withdraw_start() -> None:
    """Any other snapshot of the process says as much."""
    if start := files.own_snapshot(_REASON_OF_START):
        start.unlink(missing_ok=True)
