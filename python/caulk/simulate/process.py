"""One process of a simulated program, from when it has imported PyTorch."""

import contextlib
import ctypes
import faulthandler
import multiprocessing
import os
import sys
import time
from pathlib import Path
from typing import NoReturn

import torch

from .. import _install, _run
from .._recorder import ending
from .._undisturbed import undisturbed
from .outcome import Outcome
from .peaks import Peaks
from .ranks import play_first_rank
from .settings import Settings
from .snapshots import mark_snapshots
from .steps import StepCounter
from .values import hook
from .values.reads import GuessedLines


class SimulatedProcess:
    def __init__(self, settings: Settings, simulated_gpu: ctypes.CDLL) -> None:
        self._settings = settings
        self._simulated_gpu = simulated_gpu
        self._outcome = Outcome(os.getpid())
        self._peaks = Peaks(simulated_gpu)
        self._lines = GuessedLines()

    def start(self) -> None:
        request = self._settings.request
        # If a library that is not simulated crashes, this names the line that called it.
        faulthandler.enable(sys.__stderr__ or 2, all_threads=False)
        mark_snapshots(self._settings.card)
        self._recorder = _run.start(is_quiet=True)
        play_first_rank(request.gpus, self._note_ranks)
        if request.steps is not None:
            StepCounter(request.steps, self._stop_after).watch()
        # By then the program has loaded the libraries whose operators are to be followed.
        torch.cuda._lazy_call(self._on_cuda_start)

    def _on_cuda_start(self) -> None:
        # A forked worker is another process than the one that imported PyTorch.
        self._outcome.pid, self._outcome.started_at = os.getpid(), time.time()
        self._outcome.allocator = _install.allocator_in_force()
        if self._settings.request.tracks_values and hook.is_possible():
            hook.track_values(self._lines)
            self._outcome.tracks_values = True
        # That backend takes no observer, and is refused by name at its first request.
        if _install.has_statistics() and torch.cuda.get_allocator_backend() != "cudaMallocAsync":
            torch._C._cuda_attach_out_of_memory_observer(self._on_failure)
        ending.Ending(self._on_end, self._on_end).watch()
        self._outcome.write(Path(self._settings.folder))

    def _note_ranks(self, ranks: int) -> None:
        self._outcome.played_ranks = ranks

    @undisturbed
    def _on_failure(self, *_: int) -> None:
        self._outcome.failures += 1
        self._report()
        if self._settings.request.stops_at_failure:
            _leave(1)

    def _on_end(self, error: BaseException | None) -> None:
        self._outcome.has_run_out |= ending.failure_behind(error) is not None
        self._report()

    def _stop_after(self, steps: str, growth: int) -> None:
        self._outcome.stopped_after, self._outcome.growth = steps, growth
        self._report()
        if self._recorder is not None:
            self._recorder.finish()
        _leave(0)

    def _report(self) -> None:
        outcome = self._outcome
        rank = os.environ.get("RANK", "")
        outcome.rank, outcome.written_at = rank if rank.isdecimal() else None, time.time()
        outcome.peaks, outcome.requested = self._peaks.so_far(), self._peaks.requested()
        outcome.guessed_at = dict(self._lines.steered)
        outcome.numbers_read_at = dict(self._lines.told)
        outcome.uncounted = _lines_of(self._simulated_gpu.caulk_simulated_gpu_uncounted)
        outcome.unsupported = _lines_of(self._simulated_gpu.caulk_simulated_gpu_unsupported)
        outcome.write(Path(self._settings.folder))


def _lines_of(function: "ctypes._NamedFuncPointer") -> list[str]:
    function.restype = ctypes.c_char_p
    return list(function().decode().splitlines())


def _leave(status: int) -> NoReturn:
    """By no exception, which the program might catch, or answer by saving and evaluating."""
    try:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(AttributeError, OSError, ValueError):
                stream.flush()
        for worker in multiprocessing.active_children():
            worker.terminate()
    finally:
        os._exit(status)
