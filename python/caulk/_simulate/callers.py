"""What this thread's stack shows of the program's own code, as against its libraries'."""

import os
import re
import sys
import sysconfig
from collections.abc import Iterator
from types import CodeType, FrameType

import torch

from .._base.library import PACKAGE

_INSTALLED = re.compile(r"/(site|dist)-packages/")
_NOT_THE_PROGRAM = (f"{PACKAGE}{os.sep}", f"{sysconfig.get_path('stdlib')}{os.sep}")
# A loop of the program's own has the first two, and a framework's is started by one of the others.
_NAMES_OF_TRAINING = frozenset(["backward", "optim", "fit", "train"])


def is_called_by_program() -> bool:
    """Whether the module that is being called is the outermost, and no library called it."""
    call = torch.nn.Module._wrapped_call_impl.__code__
    callers = [each.f_back for each in _frames() if each.f_code is call and each.f_back]
    return len(callers) == 1 and not _INSTALLED.search(callers[0].f_code.co_filename)


def program_mentions_training() -> bool:
    """In the functions that are running, or anywhere in the script."""
    return any(
        _mentions_training(code)
        for code in (each.f_code for each in _frames())
        if not (
            _INSTALLED.search(code.co_filename) or code.co_filename.startswith(_NOT_THE_PROGRAM)
        )
    )


def _mentions_training(code: CodeType) -> bool:
    inner = (each for each in code.co_consts if isinstance(each, CodeType))
    return not _NAMES_OF_TRAINING.isdisjoint(code.co_names) or any(map(_mentions_training, inner))


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back
