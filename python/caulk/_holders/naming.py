"""Takes the names at a refused request, as often as the job can afford."""

import threading
import time

from .._base.allowance import Allowance
from .._base.library import say_once
from .deadline import seconds_for_names
from .survey import Survey, survey

# Of one search's limit: enough for the handful of failures on the way to the largest batch.
_SHARE_AT_ONCE = 1.5
# However quick a search is, it counts for so long. More than a handful in a row tell nothing new.
_LEAST_SECONDS = 0.5

_allowance = Allowance(_SHARE_AT_ONCE * seconds_for_names())
# One survey would find the objects of another, as when the threads of DataParallel all fail.
_lock = threading.Lock()
# Longer than a survey. A finalizer may be waiting for the very one that it has interrupted.
_SECONDS_TO_WAIT = 5


def names_at_refusal() -> Survey | None:
    """Call it with the collector off."""
    if not _allowance.has_time():
        return None
    start = time.thread_time()
    try:
        return _try_survey(at_refusal=True, ended_by=None)
    finally:
        _allowance.spend(max(time.thread_time() - start, _LEAST_SECONDS))


def names_now(ended_by: BaseException | None) -> Survey | None:
    """Call it with the collector off."""
    return _try_survey(at_refusal=False, ended_by=ended_by)


def _try_survey(at_refusal: bool, ended_by: BaseException | None) -> Survey | None:
    if not _lock.acquire(timeout=_SECONDS_TO_WAIT):
        return None
    try:
        return survey(at_refusal, ended_by)
    except Exception as error:
        say_once(f"could not find the names that hold memory: {type(error).__name__}: {error}")
        return None
    finally:
        _lock.release()
