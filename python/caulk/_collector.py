"""Keeps Python's collector from freeing the garbage that is about to be reported."""

import functools
import gc
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def with_collector_off(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Not a context manager, since making one, like any new object, can start a collection."""

    @functools.wraps(function)
    def wrapper(*arguments: _Arguments.args, **options: _Arguments.kwargs) -> _Result:
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return function(*arguments, **options)
        finally:
            if was_collecting:
                gc.enable()

    return wrapper
