"""Keeps the latest events of each GPU, and takes them as a snapshot.

Under Caulk's allocator libcaulk keeps them, apart from any history that the program asks PyTorch
for. Under PyTorch's there is only PyTorch's history, which costs far more.
"""

import atexit
import ctypes
import os
import pickle
import weakref
from typing import BinaryIO, Protocol

import torch

from .._allocator import adapter, install
from .._base.library import PACKAGE, check, library, say
from .._base.settings import Settings
from . import redaction
from .snapshot import Snapshot, Taken

# Some fifty steps of a large model, in 61 MiB. More would take memory_viz over a gigabyte to open.
EVENTS = 2_000_000
# PyTorch takes 164 MiB for so many, at 100 frames.
EVENTS_UNDER_PYTORCH = 200_000


class History(Protocol):
    def take(self) -> Taken: ...


def start(settings: Settings) -> History:
    if install.has_adapter() and settings.history != 0:
        return _CaulksHistory(settings)
    return _PyTorchsHistory(settings)


class _PyTorchsHistory:
    def __init__(self, settings: Settings) -> None:
        self._keeps_names = settings.keeps_names
        self._events = EVENTS_UNDER_PYTORCH if settings.history is None else settings.history
        if self._events > 0:
            # The annotations include each optimizer's step, which any thread may take.
            torch.cuda.memory._record_memory_history(
                context="alloc",
                stacks="python",
                max_entries=self._events,
                global_record_annotations=True,
            )

    def take(self) -> Taken:
        whole = torch.cuda.memory._snapshot()
        redaction.redact(whole, self._keeps_names)
        lengths = map(len, whole["device_traces"])
        histories = {gpu: {"has_wrapped": each == self._events} for gpu, each in enumerate(lengths)}
        return Taken(whole, histories)


class _CaulksHistory:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        # So that each stack of a simulation is what it would be on a GPU.
        hidden = os.fsencode(PACKAGE / "_simulate") + b"/"
        check(library().caulk_recorder_start(ctypes.c_size_t(settings.history or EVENTS), hidden))
        atexit.register(library().caulk_recorder_stop_stacks)
        install.raise_if(adapter.load().caulk_adapter_feed_recorder())
        if not library().caulk_recorder_walks_frames():
            say("this Python's frames are unknown to the recorder, so each tensor takes its lock")

    def take(self) -> Taken:
        recording = _Recording()
        state = recording.state()
        histories, texts = state.pop("histories"), state.pop("texts")
        keeps_names = self._settings.keeps_names
        shown = [redaction.shown(each.decode(errors="replace"), keeps_names) for each in texts]
        if self._settings.simulation:
            state["simulated_card"] = self._settings.simulation.card
        return Taken(state, histories, lambda file: recording.append_events(file, shown))


class _Recording:
    """libcaulk's copy of one moment. It shares most of its events with the history."""

    def __init__(self) -> None:
        self._handle = ctypes.c_void_p()
        check(library().caulk_recorder_take(ctypes.byref(self._handle)))
        weakref.finalize(self, library().caulk_recorder_drop, self._handle).atexit = False

    def state(self) -> Snapshot:
        data, size = ctypes.c_void_p(), ctypes.c_size_t()
        results = map(ctypes.byref, (data, size))
        check(library().caulk_recorder_pickle_state(self._handle, *results))
        try:
            state: Snapshot = pickle.loads(ctypes.string_at(data, size.value))
        finally:
            library().caulk_recorder_free(data)
        return state

    def append_events(self, file: BinaryIO, shown: list[str]) -> None:
        texts = (ctypes.c_char_p * len(shown))(*map(str.encode, shown))
        file.flush()
        os.lseek(file.fileno(), -len(pickle.STOP), os.SEEK_END)
        gpus = torch.cuda.device_count()
        check(library().caulk_recorder_pickle_events(self._handle, file.fileno(), gpus, texts))
