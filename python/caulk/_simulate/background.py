"""Waits for a job that its launch script has left in the background, as with `nohup ... &`.

A script may also leave a monitor or a server there, which never ends. So the wait goes on only
while a process uses the GPU, or is busy and so may be about to.
"""

import time
from collections.abc import Callable

from .._base.library import say
from .report import ProcessReport
from .shadow import Job

_SECONDS_PER_LOOK = 1.0
# Of one core. Importing PyTorch takes most of one, and a monitor takes next to nothing.
_BUSY_SHARE = 0.1
# A job may be yet to come if none has used the GPU, or if a shell is left with commands to run.
_IDLE_SECONDS_BEFORE_A_JOB = 60
_IDLE_SECONDS_AFTER_THE_JOB = 2


def wait_for_background(job: Job, read_reports: Callable[[], list[ProcessReport]]) -> list[str]:
    """Returns the names of the processes that it gave up on."""
    active_at, cpu_seconds, has_said = time.monotonic(), 0.0, False
    while True:
        look_at = time.monotonic() + _SECONDS_PER_LOOK
        while not job.has_ended and (left := look_at - time.monotonic()) > 0:
            job.follow(left)
        if job.has_ended:
            return []
        processes, reports = job.processes(), read_reports()
        earlier, cpu_seconds = cpu_seconds, sum(each.cpu_seconds for each in processes)
        uses_gpu = bool({each.pid for each in processes} & {each.pid for each in reports})
        if uses_gpu or abs(cpu_seconds - earlier) > _BUSY_SHARE * _SECONDS_PER_LOOK:
            active_at = time.monotonic()
        names = sorted({each.name for each in processes})
        is_job_to_come = not reports or any(name.endswith("sh") for name in names)
        patience = _IDLE_SECONDS_BEFORE_A_JOB if is_job_to_come else _IDLE_SECONDS_AFTER_THE_JOB
        if time.monotonic() - active_at >= patience:
            return names
        if names and not has_said:
            has_said = True
            say(f"waiting for what the command left in the background: {', '.join(names)}")
