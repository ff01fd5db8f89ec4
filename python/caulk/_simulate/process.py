"""One process of a simulated program, from when it has imported PyTorch."""

import contextlib
import ctypes
import faulthandler
import multiprocessing
import os
import sys
import time
from typing import NoReturn

import torch

from .._allocator import install
from .._base.callbacks import without_gc_signals_or_compile
from .._base.settings import Simulation
from .._recorder import ending, identity, start
from .held_ranks import seconds_held
from .peaks import Peaks
from .ranks import play_first_rank
from .report import ProcessReport
from .snapshots import mark_snapshots
from .steps import StepCounter
from .values import hook
from .values.reads import GuessedLines


class SimulatedProcess:
    def __init__(self, simulation: Simulation, simulated_gpu: ctypes.CDLL) -> None:
        self._simulation = simulation
        self._simulated_gpu = simulated_gpu
        self._report = ProcessReport(os.getpid())
        self._peaks = Peaks(simulated_gpu)
        self._lines = GuessedLines()

    def start(self) -> None:
        # If a library that is not simulated crashes, this names the line that called it.
        faulthandler.enable(sys.__stderr__ or 2, all_threads=False)
        mark_snapshots(self._simulation.card)
        self._recorder = start.start(is_quiet=True)
        play_first_rank(self._simulation.gpus, self._note_ranks)
        if self._simulation.steps is not None:
            StepCounter(self._simulation.steps, self._stop_after).watch()
        # By then the program has loaded the libraries whose operators are to be followed.
        torch.cuda._lazy_call(self._on_cuda_start)

    def _on_cuda_start(self) -> None:
        # A forked worker is another process than the one that imported PyTorch.
        self._report.pid, self._report.started_at = os.getpid(), time.time() - seconds_held()
        self._report.allocator = install.allocator_in_force()
        if self._simulation.tracks_values and hook.is_possible():
            hook.track_values(self._lines)
            self._report.tracks_values = True
        # cudaMallocAsync takes no observer, and is refused by name at its first request.
        if install.has_statistics() and torch.cuda.get_allocator_backend() != "cudaMallocAsync":
            torch._C._cuda_attach_out_of_memory_observer(self._on_failure)
        ending.Ending(self._on_end, self._on_end).watch()
        self._report.write(self._simulation.folder)

    def _note_ranks(self, ranks: int) -> None:
        self._report.played_ranks = ranks

    @without_gc_signals_or_compile
    def _on_failure(self, *_: int) -> None:
        self._report.failures += 1
        self._write_report()
        if self._simulation.stops_at_failure:
            _leave(1)

    def _on_end(self, error: BaseException | None) -> None:
        self._report.has_run_out |= ending.failure_behind(error) is not None
        self._write_report()

    def _stop_after(self, steps: str, growth: int) -> None:
        self._report.stopped_after, self._report.growth = steps, growth
        self._write_report()
        if self._recorder is not None:
            self._recorder.finish()
        _leave(0)

    def _write_report(self) -> None:
        report = self._report
        report.rank, report.written_at = identity.place().rank, time.time()
        report.peaks, report.requested = self._peaks.so_far(), self._peaks.requested()
        report.guessed_at = dict(self._lines.steered)
        report.numbers_read_at = dict(self._lines.told)
        report.uncounted = _lines_of(self._simulated_gpu.caulk_simulated_gpu_uncounted)
        report.write(self._simulation.folder)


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
