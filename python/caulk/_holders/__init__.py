"""Goes from bytes on the GPU to the Python names that keep them. docs/holders.md is the guide."""

import gc
import sys

from .._base.signal_hold import holding_signals
from .deadline import USUAL_SECONDS, Deadline
from .table import Holder, Holders, SourceLine

__all__ = ["Holder", "Holders", "SourceLine", "holders"]


def holders(*, source: bool = True, seconds: float = USUAL_SECONDS) -> Holders:
    """Lists the names that keep GPU memory, largest first, under any allocator.

    With `source`, each comes with the line that stores into it. The search is cut short after
    about `seconds`, and the result then says so.
    """
    # Any new object can start a collection, which would free the garbage that is to be reported.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        if not seconds > 0:
            raise ValueError(f"seconds must be above 0, not {seconds}")
        torch = sys.modules.get("torch")
        if torch is None or not torch.cuda.is_initialized():
            return Holders()
        from .survey import table_of_holders

        return holding_signals(table_of_holders)(Deadline.after(seconds), with_source=source)
    finally:
        if was_collecting:
            gc.enable()
