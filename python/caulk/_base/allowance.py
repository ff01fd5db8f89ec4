"""Bounds the time that Caulk takes from a job that fails again and again, and goes on."""

import time

# Of the job's time, in the long run: little enough to pass unnoticed.
_SHARE = 0.03
# Once it is spent, so much of it must come back. Or the first instant earned would buy a pause.
_SHARE_TO_RESUME = 0.25


class Allowance:
    def __init__(self, seconds: float) -> None:
        """It starts with `seconds`, and what is spent of those comes back as the job runs."""
        self._most = self._left = seconds
        self._updated_at = time.monotonic()
        self._is_spent = False

    def has_time(self) -> bool:
        now = time.monotonic()
        self._left = min(self._most, self._left + _SHARE * (now - self._updated_at))
        self._updated_at = now
        self._is_spent &= self._left < _SHARE_TO_RESUME * self._most
        return not self._is_spent

    def spend(self, seconds: float) -> None:
        self._left -= seconds
        self._is_spent |= self._left <= 0
