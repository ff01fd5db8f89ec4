"""Collects garbage cycles before a request fails or overflows, if the adapter finds that safe."""

import gc
import os
import sys
import threading
import time
from typing import Protocol

import torch

from . import _install
from ._allowance import Allowance
from ._holders.roots import is_users, stack_of
from ._holders.survey import Survey
from ._holders.table import Holder, format_size
from ._library import say
from ._naming import names_at_refusal
from ._undisturbed import undisturbed

# For collections that free nothing: several of an ordinary heap. The others are never rationed.
_SECONDS_AT_ONCE = 1.0


class Witness(Protocol):
    def before_collection(self, device: int, names: Survey | None) -> None:
        """Only until the first rescue."""

    def after_rescue(self, device: int) -> None: ...

    def before_overflow(self, device: int) -> None: ...


class _Collection(threading.local):
    """This thread's latest."""

    freed = 0
    garbage: Holder | None = None


class Rescuer:
    def __init__(self) -> None:
        self.witness: Witness | None = None
        self._allowance = Allowance(_SECONDS_AT_ONCE)
        self._collection = _Collection()
        self._has_rescued = False

    @undisturbed
    def collect(self, device: int, *_: int) -> None:
        self._collection.freed = 0
        if not self._allowance.has_time():
            return
        if not self._has_rescued:
            names = names_at_refusal()
            self._collection.garbage = next(iter(names.garbage_on(device)), None) if names else None
            if self.witness is not None:
                self.witness.before_collection(device, names)
        start, live = time.thread_time(), torch.cuda.memory_allocated(device)
        gc.collect()
        self._collection.freed = live - torch.cuda.memory_allocated(device)
        if self._collection.freed <= 0:
            self._allowance.spend(time.thread_time() - start)

    @undisturbed
    def on_rescue(self, device: int, *_: int) -> None:
        # Otherwise it was another thread that made room.
        if self._collection.freed <= 0:
            return
        if not self._has_rescued:
            self._has_rescued = True
            say(_message(device, self._collection.freed, self._collection.garbage))
        if self.witness is not None:
            self.witness.after_rescue(device)

    @undisturbed
    def on_overflow(self, device: int, *_: int) -> None:
        _install.set_place(_place_of_request())
        if self.witness is not None:
            self.witness.before_overflow(device)


def _place_of_request() -> str:
    for frame in reversed(stack_of(sys._getframe())):
        if is_users(file := frame.f_code.co_filename):
            return f"{os.path.basename(file)}:{frame.f_lineno}"
    return "the backward pass" if torch._C._current_graph_task_id() != -1 else ""


def _message(device: int, freed: int, garbage: Holder | None) -> str:
    what = f", chiefly {garbage.name}" if garbage else ""
    if garbage and (place := garbage.kept_at):
        what += f" from {os.path.basename(place.file)}:{place.line}"
    return (
        f"GPU {device} was full, and collecting garbage saved the job: "
        f"{format_size(freed)} was in reference cycles{what}. "
        "Break the cycle, so that its memory is freed at once"
    )


rescuer = Rescuer()
