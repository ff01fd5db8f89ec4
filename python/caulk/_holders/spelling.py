"""Turns a name into text, without the keys and attributes that may be the job's data."""

import functools
import gc
import re
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType

from .._privacy import PLACEHOLDER, is_public_key
from . import inert
from .paths import ANY_ITEM, Name, Part
from .roots import stack_of

# The name of a variable, a module or a class. The dict of globals takes any other string too.
_ROOT = re.compile(r"[\w.]+|<[^<>]*>")


class Speller:
    def spell(self, name: Name) -> str:
        root, *rest = name
        start = root.text if _ROOT.fullmatch(root.text) else PLACEHOLDER
        return start + "".join(map(self._public_text, rest))

    def _public_text(self, part: Part) -> str:
        if part.key is None:
            return part.text
        is_listed = is_public_key(key := str(part.key))
        if part.text.startswith("."):
            # `setattr` and `nn.ModuleDict` make attributes of data.
            is_public = key.isidentifier() and (is_listed or key in self._names_in_code)
            return part.text if is_public else f".{PLACEHOLDER}"
        if is_listed:
            return part.text
        return f"[{PLACEHOLDER!r}]" if part.is_field else ANY_ITEM.text

    @functools.cached_property
    def _names_in_code(self) -> set[str]:
        names: set[str] = set()
        for code in _loaded_code():
            names.update(code.co_names, code.co_varnames)
        return names


def _loaded_code() -> Iterator[CodeType]:
    for top in sys._current_frames().values():
        yield from (frame.f_code for frame in stack_of(top))
    objects = gc.get_objects()
    # The collector does not list what is frozen, but methods can be found through their classes.
    if gc.get_freeze_count():
        objects += (member for kind in _classes() for member in inert.class_members(kind).values())
    yield from (each.__code__ for each in objects if type(each) is FunctionType)


def _classes() -> list[type]:
    classes: list[type] = [object]
    for kind in classes:
        heirs: list[type] = type.__subclasses__(kind)
        # One with several bases is listed under its first.
        classes += (each for each in heirs if inert.ancestry(each)[1] is kind)
    return classes
