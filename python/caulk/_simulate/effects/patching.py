"""Replaces functions of libraries, once the program imports them."""

import functools
import inspect
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ..._base.imports import after_import

Function = Callable[..., Any]

# Every import passes every hook, so a module gets one for all its changes.
_waiting: dict[str, list[Callable[[ModuleType], None]]] = {}


def when_imported(name: str, change: Callable[[ModuleType], None]) -> None:
    def make_changes(module: ModuleType) -> None:
        for waiting_change in _waiting.pop(name):
            waiting_change(module)

    if name in _waiting:
        _waiting[name].append(change)
    else:
        _waiting[name] = [change]
        after_import(name, make_changes)


def wrap(target: str, wrapper: Function) -> None:
    """Makes calls of "module:Class.function" go to `wrapper`, with the original put first.

    A library that lacks the function is left as it is, since versions differ.
    """
    module_name, _, attributes = target.partition(":")
    *owners, name = attributes.split(".")

    def replace(module: ModuleType) -> None:
        owner: Any = module
        for attribute in owners:
            owner = getattr(owner, attribute, None)
        if owner is None or (original := getattr(owner, name, None)) is None:
            return

        @functools.wraps(original, updated=())
        def replacement(*arguments: Any, **options: Any) -> Any:
            return wrapper(original, *arguments, **options)

        is_static = isinstance(vars(owner).get(name), (classmethod, staticmethod))
        setattr(owner, name, staticmethod(replacement) if is_static else replacement)
        # Pickle looks a function up where it was defined.
        home = sys.modules.get(getattr(original, "__module__", None) or "")
        if getattr(home, name, None) is original:
            setattr(home, name, replacement)

    when_imported(module_name, replace)


def override(target: str, **values: Any) -> None:
    """Gives these values to the function, whatever the program asks, where it has the parameter."""

    def call(original: Function, /, *arguments: Any, **options: Any) -> Any:
        signature = inspect.signature(original)
        bound = signature.bind_partial(*arguments, **options)
        for name in values.keys() & signature.parameters.keys():
            bound.arguments[name] = values[name]
        return original(*bound.args, **bound.kwargs)

    wrap(target, call)


def skip(target: str) -> None:
    wrap(target, lambda *_, **__: None)
