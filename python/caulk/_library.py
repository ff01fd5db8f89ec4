"""Finds and loads libcaulk."""

import ctypes
import functools
import sys
import time
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent
_IS_WHEEL = (_PACKAGE / "lib").is_dir()
# Where include/ and allocator/ are, and where bin/ and lib/ are.
SOURCES = _PACKAGE if _IS_WHEEL else _PACKAGE.parents[1]
PREFIX = _PACKAGE if _IS_WHEEL else SOURCES / "build"
LIBRARY_PATH = str(PREFIX / "lib/libcaulk.so")
# Near enough to when the program read its source.
LOADED_AT = time.time()


class CaulkError(RuntimeError):
    """A bad option, or a call at the wrong time."""


@functools.cache
def library() -> ctypes.CDLL:
    loaded = ctypes.CDLL(LIBRARY_PATH)
    loaded.caulk_last_error.restype = ctypes.c_char_p
    loaded.caulk_options.restype = ctypes.c_char_p
    loaded.caulk_torch_is_nccl_graph_register_set.restype = ctypes.c_bool
    return loaded


def check(status: int) -> None:
    if status != 0:
        raise CaulkError(library().caulk_last_error().decode(errors="replace"))


def say(message: str) -> None:
    """Not a warning, which a program could turn into an error or never see."""
    write_error(f"caulk: {message}\n")


def write_error(text: str) -> None:
    try:
        sys.stderr.write(text)
        sys.stderr.flush()
    except (AttributeError, OSError, ValueError):
        pass


say_once = functools.cache(say)
