"""Gives each case a process and an empty GPU of its own, for the cost of one set of imports."""

import json
import os
import resource
import signal
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

Case = dict[str, Any]
# Most cases take a few seconds. This ends those that decompose every weight on the host.
CPU_SECONDS = 30


def measure_each(measure: Callable[[Case], Case]) -> None:
    """Prints a line of JSON for each case in the file that the command line names."""
    for case in json.loads(Path(sys.argv[1]).read_text()):
        child = os.fork()
        if child == 0:
            _measure_and_exit(measure, case)
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if status != 0:
            is_slow = status == -signal.SIGKILL
            failure = f"over {CPU_SECONDS} s" if is_slow else f"exit status {status}"
            print(json.dumps({"failure": failure}), flush=True)


def _measure_and_exit(measure: Callable[[Case], Case], case: Case) -> NoReturn:
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    # What a library prints, or a compiler that it starts, must not come between the results.
    results = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    try:
        result = measure(case)
    except Exception as error:
        traceback.print_exc()
        result = {"failure": f"{type(error).__name__}: {error}".splitlines()[0]}
    print(json.dumps(result), file=results, flush=True)
    os._exit(0)
