"""Bounds the time that Caulk takes from a job that fails again and again, and goes on."""

import time

# Of the job's time, in the long run: little enough to pass unnoticed.
_SHARE = 0.03


class Allowance:
    def __init__(self, seconds: float) -> None:
        """It starts with `seconds`, and what is spent of those comes back as the job runs."""
        self._most = self._left = seconds
        self._updated_at = time.monotonic()

    def has_time(self) -> bool:
        now = time.monotonic()
        self._left = min(self._most, self._left + _SHARE * (now - self._updated_at))
        self._updated_at = now
        return self._left > 0

    def spend(self, seconds: float) -> None:
        self._left -= seconds
