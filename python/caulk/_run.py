"""What `caulk run` does in each process, once PyTorch has been imported."""

import atexit
import os
from pathlib import Path

import torch

from . import _install
from ._library import CaulkError, check, library, say
from ._recorder import Recorder, file_stem


def _trace_to(folder: Path) -> None:
    path = folder / f"{file_stem()}.trace"
    owner = os.getpid()

    def stop() -> None:
        try:
            if os.getpid() == owner:
                check(library().caulk_stop_trace())
        except CaulkError as error:
            say(str(error))

    try:
        folder.mkdir(parents=True, exist_ok=True)
        check(library().caulk_start_trace(os.fsencode(path)))
    except (CaulkError, OSError) as error:
        say(f"not recording a trace: {error}")
    else:
        atexit.register(stop)


def start() -> None:
    folder = Path(os.environ["CAULK_RUN_FOLDER"])
    if os.environ["CAULK_RUN_ALLOCATOR"] == "caulk":
        _install.install()
    if os.environ.get("CAULK_RUN_TRACE"):
        torch.cuda._lazy_call(lambda: _trace_to(folder))
    if _install.has_statistics():
        history = int(os.environ["CAULK_RUN_HISTORY"])
        Recorder(folder, history, bool(os.environ.get("CAULK_RUN_DUMP_AT_EXIT"))).arm()
