"""`--trace`: the whole run in Caulk's own format, which only its allocator can write."""

import atexit
import os
from pathlib import Path

import torch

from .._allocator import install
from .._base.library import CaulkError, check, library, say
from .._base.signal_hold import holding_signals
from .files import trace_path


def arm(folder: Path) -> None:
    """The trace starts when CUDA does."""
    torch.cuda._lazy_call(lambda: _start(folder))


@holding_signals
def _start(folder: Path) -> None:
    if install.allocator_in_force() != "caulk":
        return
    try:
        folder.mkdir(parents=True, exist_ok=True)
        check(library().caulk_start_trace(os.fsencode(trace_path(folder))))
    except (CaulkError, OSError) as error:
        say(f"not recording a trace: {error}")
    else:
        atexit.register(_stop, os.getpid())


@holding_signals
def _stop(owner: int) -> None:
    try:
        if os.getpid() == owner:
            check(library().caulk_stop_trace())
    except CaulkError as error:
        say(str(error))
