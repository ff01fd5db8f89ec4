"""Where the walks start: the variables of every thread, and the modules."""

import inspect
import os
import sys
import sysconfig
import threading
from dataclasses import dataclass, field
from types import CodeType, FrameType, ModuleType
from typing import Any

from . import inert
from .paths import Path

Root = tuple[Any, Path]

_OWN_FOLDER = os.path.dirname(__file__) + os.sep
_STANDARD_LIBRARY = ("<frozen ", sysconfig.get_path("stdlib") + os.sep)


def is_users(file: str) -> bool:
    is_installed = "/site-packages/" in file or "/dist-packages/" in file
    return not is_installed and not file.startswith(_STANDARD_LIBRARY)


@dataclass
class Roots:
    # Globals come before locals, and callers before the functions they call: those names last.
    users: list[Root] = field(default_factory=list)
    libraries: list[Root] = field(default_factory=list)
    # A wrapper's `*args` and `**kwargs`, which the function that it calls has better names for.
    forwarded: list[Root] = field(default_factory=list)
    modules: list[Root] = field(default_factory=list)
    exceptions: list[Root] = field(default_factory=list)
    # Through these, everything leads to everything else, by a name that nobody would recognise.
    fences: list[object] = field(default_factory=list)
    is_backward_running: bool = False


def find_roots() -> Roots:
    roots = Roots()
    frames = [frame for top in sys._current_frames().values() for frame in _stack_of(top)]
    roots.fences += frames
    roots.is_backward_running = any(f.f_code.co_name == "_engine_run_backward" for f in frames)
    _add_globals(roots, frames)
    for frame in frames:
        if frame.f_code.co_name != "<module>":
            group = roots.users if is_users(frame.f_code.co_filename) else roots.libraries
            for root in _variables(_locals_of(frame), frame.f_code, is_local=True):
                is_forwarded = root[1].identifier in _starred_names(frame.f_code)
                (roots.forwarded if is_forwarded else group).append(root)
    for name, module in list(sys.modules.items()):
        if inert.is_a(module, ModuleType):
            namespace = inert.attributes(module)
            roots.modules.append((namespace, Path.of(name, is_namespace=True)))
            roots.fences += (module, namespace)
    for handled in sys._current_exceptions().values():  # type: ignore[attr-defined,unused-ignore]
        # Before Python 3.12 this is a tuple of the type, the exception and the traceback.
        roots.exceptions.append((handled, Path.of("<the exception being handled>")))
    return roots


def _stack_of(top: FrameType) -> list[FrameType]:
    """Without the survey's own frames, which would make a cycle that keeps the job's tensors."""
    stack = []
    frame: FrameType | None = top
    while frame is not None:
        if not frame.f_code.co_filename.startswith(_OWN_FOLDER):
            stack.append(frame)
        frame = frame.f_back
    return stack[::-1]


def _starred_names(code: CodeType) -> tuple[str, ...]:
    first = code.co_argcount + code.co_kwonlyargcount
    count = (code.co_flags & (inspect.CO_VARARGS | inspect.CO_VARKEYWORDS)).bit_count()
    return code.co_varnames[first : first + count]


def _add_globals(roots: Roots, frames: list[FrameType]) -> None:
    namespaces: dict[int, tuple[dict[str, Any], CodeType | None]] = {}
    for frame in frames:
        if is_users(frame.f_code.co_filename):
            namespaces.setdefault(id(frame.f_globals), (frame.f_globals, frame.f_code))
    main = inert.attributes(sys.modules.get("__main__"))
    namespaces.setdefault(id(main), (main, None))
    for namespace, code in namespaces.values():
        roots.fences.append(namespace)
        roots.users += _variables(dict(namespace), code, is_local=False)


def _variables(values: dict[str, Any], code: CodeType | None, is_local: bool) -> list[Root]:
    # Of two names for one object, a notebook's `Out` is better known than its `_oh`.
    names = sorted((name for name in values if type(name) is str), key=lambda n: n.startswith("_"))
    return [
        (values[name], Path.of(name, code=code, is_local=is_local, identifier=name))
        for name in names
    ]


def _locals_of(frame: FrameType) -> dict[str, Any]:
    """Leaves nothing behind in the frame.

    Before Python 3.13, reading `f_locals` stores a copy of the variables there, which would keep
    each tensor alive after the function has let go of it.
    """
    code = frame.f_code
    if not code.co_flags & inspect.CO_OPTIMIZED:
        return dict(frame.f_locals) if type(frame.f_locals) is dict else {}
    stored = frame.f_locals
    values = dict(stored)
    # Only the frame, `stored` and the argument: so the function has not kept its `locals()`.
    is_unshared = type(stored) is dict and sys.getrefcount(stored) == 3
    # Python writes the copy back after it calls a tracer, which would unbind the variables.
    tracers = (sys.gettrace(), sys.getprofile(), threading.gettrace(), threading.getprofile())
    if is_unshared and frame.f_trace is None and all(tracer is None for tracer in tracers):
        for name in code.co_varnames + code.co_cellvars + code.co_freevars:
            stored.pop(name, None)
    return values
