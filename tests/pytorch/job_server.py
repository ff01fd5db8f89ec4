"""Runs each script that is named on standard input as a whole program, in a fork of itself.

Importing PyTorch takes longer than most jobs, and so is done once. Unlike a child of
multiprocessing, such a fork ends as a script does: through `sys.excepthook` and `atexit`.
"""

import gc
import importlib
import os
import sys
import types
from pathlib import Path


def serve():
    """Returns only in a fork."""
    # Its bindings would complain at exit of the objects that are frozen below.
    sys.modules["triton"] = None
    # The first optimizer would import this.
    importlib.import_module("torch._dynamo")
    # Its argument is the program that stands in for `caulk diagnose`.
    importlib.import_module("caulk._recorder.messages").COMMAND = sys.argv.pop()
    # Or each job's collections would copy the whole heap.
    gc.freeze()
    for line in sys.stdin:
        path = Path(line.strip())
        if (pid := os.fork()) == 0:
            for stream, suffix in ((1, ".out"), (2, ".err")):
                os.dup2(os.open(path.with_suffix(suffix), os.O_WRONLY | os.O_CREAT), stream)
            return path
        print(pid, os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
    os._exit(0)


def as_main(path):
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__ = str(path)
    return compile(path.read_text(), path, "exec"), vars(main)


exec(*as_main(serve()))
