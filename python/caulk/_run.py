"""What `caulk run` does in each process, once PyTorch has been imported."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from . import _adapter, _install
from ._library import say
from ._signal_hold import holding_signals

if TYPE_CHECKING:
    from ._recorder import Recorder


@holding_signals
def start(is_quiet: bool = False) -> Recorder | None:
    """It runs inside the program's `import torch`, which no fault of Caulk's may fail."""
    try:
        _adapter.supported_version()
        return _install_and_record(is_quiet)
    except Exception as fault:
        stays = "PyTorch's allocator stays and " * (_install.allocator_in_force() == "pytorch")
        say(f"{fault}, so {stays}nothing is recorded")
        return None


def _install_and_record(is_quiet: bool) -> Recorder:
    # Only now, since it imports what an old PyTorch lacks.
    from ._recorder import Recorder, Settings, trace

    settings = Settings.from_environment()
    if settings.uses_caulk and (fault := _install.install_or_stand_aside()):
        say(f"{fault}, so PyTorch's allocator stays and Caulk only records{_lost(settings.traces)}")
    if settings.traces:
        trace.arm(settings.folder)
    recorder = Recorder(settings, is_quiet)
    recorder.arm()
    return recorder


def _lost(traces: bool) -> str:
    """What was asked for, and needs Caulk's allocator."""
    overflows = re.search(r"(^|,)\s*overflow\s*=", os.environ.get("CAULK_CONF", ""))
    lost = [name for name, is_asked in (("--trace", traces), ("--overflow", overflows)) if is_asked]
    return f", without {' or '.join(lost)}" if lost else ""
