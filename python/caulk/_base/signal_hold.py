"""Keeps the job's signal handlers from running inside Caulk's code.

Python runs a handler in whatever code its main thread is in. There, the exception of a timeout or
a pre-emption would be taken for a fault of Caulk's, or be dropped by the collector.
"""

import _signal  # type: ignore[import-not-found]
import ctypes
import functools
import inspect
import signal
import threading
import traceback
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from .library import PREFIX

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class _Interruption(BaseException):
    """Carries a handler's exception past Caulk's `except` clauses."""

    def __init__(self, error: BaseException) -> None:
        self.error = error


def holding_signals(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Handlers run when the outermost such function ends, as they do after a call of native code.

    What they raise goes to its caller.
    """

    @functools.wraps(function)
    def wrapper(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        if not _is_main_thread() or _native().caulk_is_holding_signals():
            return function(*arguments, **options)
        # No Python may come between `finally` and the release, since a handler could raise in it.
        release = _native().caulk_release_signals
        try:
            _hold()
            return function(*arguments, **options)
        except _Interruption as interruption:
            error = interruption.error
        finally:
            release()
        raise error

    return wrapper


def let_handlers_run() -> None:
    """For a long wait under `holding_signals`, which a handler that raises then cuts short."""
    if _is_main_thread() and _native().caulk_is_holding_signals():
        try:
            try:
                _native().caulk_release_signals()
            finally:
                _hold()
        except BaseException as error:
            raise _Interruption(error) from None


def is_from_signal_handler(error: BaseException) -> bool:
    """For code that runs too often to hold signals. Only a handler is given its caller's frame."""
    for frame, _ in traceback.walk_tb(error.__traceback__):
        names, rest, _keywords, values = inspect.getargvalues(frame)
        arguments = [*map(values.get, names), *(values.get(rest) or () if rest else ())]
        if frame.f_back is not None and any(each is frame.f_back for each in arguments):
            return True
    return False


def _is_main_thread() -> bool:
    return threading.get_ident() == threading.main_thread().ident


def _hold() -> None:
    # `signal.getsignal` makes an enum of each answer, which would be most of a refusal's time.
    handled = (number for number in range(1, signal.NSIG) if callable(_signal.getsignal(number)))
    _native().caulk_hold_signals(bytes(handled))


@functools.cache
def _native() -> ctypes.PyDLL:
    loaded = ctypes.PyDLL(str(PREFIX / "lib/libcaulk_signal_hold.so"))
    loaded.caulk_is_holding_signals.restype = ctypes.c_bool
    return loaded
