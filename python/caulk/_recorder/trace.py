"""`--trace`: the whole run in Caulk's own format, which only its allocator can write."""

import atexit
import os
from pathlib import Path

import torch

from .._allocator import install
from .._base.library import CaulkError, check, library, say
from .._base.settings import Settings
from .._base.signal_hold import holding_signals
from . import files, identity


def arm(settings: Settings) -> None:
    """The trace starts when CUDA does."""
    torch.cuda._lazy_call(lambda: _start(settings))


@holding_signals
def _start(settings: Settings) -> None:
    if install.allocator_in_force() != "caulk":
        return
    try:
        with files.claim_trace(settings) as path:
            check(library().caulk_start_trace(os.fsencode(path)))
    except (CaulkError, OSError) as error:
        say(f"not recording a trace: {error}")
    else:
        atexit.register(_stop, os.getpid(), path, settings)


@holding_signals
def _stop(owner: int, path: Path, settings: Settings) -> None:
    try:
        if os.getpid() == owner:
            check(library().caulk_stop_trace())
            notes = (f"{key}={value}" for key, value in identity.as_notes(settings).items())
            with path.open("a") as file:
                print("process", *notes, file=file)
    except (CaulkError, OSError) as error:
        say(str(error))
