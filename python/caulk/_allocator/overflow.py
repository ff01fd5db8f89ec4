"""The statistics of overflow, which torch.cuda.memory_stats() has no place for."""

import ctypes
from dataclasses import dataclass

from .._base.library import check, library


class _Gauge(ctypes.Structure):
    _fields_ = (("current", ctypes.c_size_t), ("peak", ctypes.c_size_t))


class _Stats(ctypes.Structure):
    """`caulk_stats`, in caulk.h."""

    _fields_ = (
        *((name, _Gauge) for name in ("requested", "allocated", "pending", "reserved")),
        *((name, _Gauge) for name in ("split_idle", "overflow", "host_reserved")),
        *((name, ctypes.c_uint64) for name in ("allocations", "frees", "retries")),
        *((name, ctypes.c_uint64) for name in ("overflows", "failures")),
    )


@dataclass(frozen=True)
class OverflowStats:
    # The bytes of live tensors that are in host memory, and the most since the peaks were reset.
    current: int
    peak: int
    # The host memory that is held, in use or kept for the next time.
    reserved: int
    # How many requests have been given any.
    requests: int


def overflow_stats(device: int = 0) -> OverflowStats:
    """All zeros where Caulk is not in use on that GPU."""
    stats = _Stats()
    check(library().caulk_get_stats(ctypes.byref(stats), device))
    return OverflowStats(
        stats.overflow.current, stats.overflow.peak, stats.host_reserved.current, stats.overflows
    )
