"""The environment by which Caulk reaches every Python process below a program.

libcaulk_boot.so puts it back whenever a process starts another. tools/boot/variables.hpp has the
names that it knows.
"""

import contextlib
import ctypes
import os
import signal
from collections.abc import MutableMapping, Sequence
from pathlib import Path

from .library import PACKAGE, PREFIX
from .settings import Settings

Environment = MutableMapping[str, str]

_BOOT_LIBRARY = PREFIX / "lib/libcaulk_boot.so"
# From bin/caulk: a descriptor that holds its environment, and the signals that it found ignored.
_HANDED_OVER = "CAULK_HANDED_OVER"
_ignored_by_caller: set[int] = set()


def _entries(variable: str, but: Path, environment: Environment) -> list[str]:
    """An empty entry stays, since it stands for the working folder."""
    path = environment.get(variable)
    return [each for each in path.split(":") if each != str(but)] if path else []


def put_first(variable: str, entry: Path, environment: Environment) -> None:
    """In a search path, and in the list of the entries that libcaulk_boot.so keeps at its head."""
    for name in (variable, f"CAULK_FIRST_IN_{variable}"):
        environment[name] = ":".join([str(entry), *_entries(name, entry, environment)])


def reach_every_python(settings: Settings, environment: Environment) -> None:
    """Each Python process that has this environment then begins with boot/sitecustomize.py."""
    environment.update(settings.as_variables())
    if settings.simulation:
        # Some launchers pass on PYTHONPATH alone. boot/_start.py looks for this mark in it.
        put_first("PYTHONPATH", PACKAGE / "boot/simulation", environment)
    put_first("PYTHONPATH", PACKAGE / "boot", environment)
    library = _BOOT_LIBRARY
    # LD_PRELOAD cannot hold a space.
    if " " in str(library):
        put_first("LD_LIBRARY_PATH", library.parent, environment)
        library = Path(library.name)
    environment["CAULK_BOOT_LIBRARY"] = str(library)
    # It goes last, since a sanitizer's library insists on being first.
    preloads = _entries("LD_PRELOAD", library, environment)
    environment["LD_PRELOAD"] = ":".join([*preloads, str(library)])


def restore_callers_environment() -> None:
    """Undoes what came between the caller and this code, so that a program inherits none of it.

    A launcher such as pyenv's changes PATH, and Python sets LC_CTYPE where the locale is C.
    """
    descriptor, *ignored = map(int, os.environ.get(_HANDED_OVER, "-1").split())
    _ignored_by_caller.update(ignored)
    with (
        contextlib.suppress(OSError),
        open(descriptor if descriptor >= 0 else "/proc/self/environ", "rb") as file,
    ):
        entries = [each.partition(b"=") for each in file.read().split(b"\0")]
        os.environ.clear()
        os.environb.update((name, value) for name, equals, value in entries if name and equals)


def restore_callers_signals() -> None:
    """Python ignores these two, which a program that takes this process over would inherit."""
    for number in {signal.SIGPIPE, signal.SIGXFSZ} - _ignored_by_caller:
        signal.signal(number, signal.SIG_DFL)


def become(program: Sequence[str], settings: Settings) -> str:
    """The program takes over this process, so its exit status and signals need no passing on.

    Returns only if it cannot, with the reason.
    """
    # Unlike Python's, this `execvp` runs a script that has no #! line, and warns of a launcher
    # that Caulk cannot follow.
    execvp = ctypes.CDLL(str(_BOOT_LIBRARY), use_errno=True).execvp
    reach_every_python(settings, os.environ)
    restore_callers_signals()
    words = (ctypes.c_char_p * (len(program) + 1))(*map(os.fsencode, program))
    execvp(words[0], words)
    return os.strerror(ctypes.get_errno())
