"""Sizes as text, by libcaulk's rules, so that every part of Caulk reads and writes them alike."""

import ctypes
import os

from .library import check, library, text_from

MIB, GIB = 1 << 20, 1 << 30


def parse_size(text: str) -> int:
    size = ctypes.c_size_t()
    check(library().caulk_python_parse_size(os.fsencode(text), ctypes.byref(size)))
    return size.value


def format_size(size: int) -> str:
    try:
        return "-" * (size < 0) + text_from("caulk_python_format_size", ctypes.c_size_t(abs(size)))
    except OSError:
        # Under PyTorch's allocator, the recorder also works where libcaulk does not load.
        return f"{size:,} B"
