"""The signal that asks for a snapshot, for as long as the program has no use for it."""

import ctypes
import signal
import threading
from collections.abc import Callable


class SnapshotSignal:
    def __init__(self, on_signal: Callable[[], None]) -> None:
        self._handler = lambda *_: on_signal()
        self._native_handler: int | None = None

    def take_if_free(self) -> None:
        is_main = threading.current_thread() is threading.main_thread()
        if is_main and _native_handler() == signal.SIG_DFL:
            signal.signal(signal.SIGUSR2, self._handler)
            self._native_handler = _native_handler()

    def is_ours(self) -> bool:
        """The program may have set its own handler since, which may well stop it."""
        is_in_place = signal.getsignal(signal.SIGUSR2) is self._handler
        return is_in_place and _native_handler() == self._native_handler


def _native_handler() -> int:
    """`signal.getsignal` knows nothing of those that `faulthandler` and C libraries set."""
    prototype = ctypes.PYFUNCTYPE(ctypes.c_size_t, ctypes.c_int)
    address: int = prototype(("PyOS_getsig", ctypes.pythonapi))(signal.SIGUSR2)
    return address
