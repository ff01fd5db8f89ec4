"""Spells the way from a root to an object as a Python programmer would write it."""

import collections
import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from types import CellType, CodeType, FunctionType
from typing import Any

import torch

from . import inert
from .deadline import Deadline
from .heap import are_among

_ANY_ITEM = "[…]"
# A dict with more keys than this is a collection, and one with fewer is a record with fields.
_MOST_FIELDS = 8
# A longer key is more likely the job's data, such as a prompt, than the name of a field.
_LONGEST_KEY = 32
# The most steps from one node of a list or tree to the next, as in ".children[…]".
_LONGEST_LINK = 4
# A longer name would not fit a line, so its pattern stands in for it.
_LONGEST_NAME = 100
_MODULE_TABLES = ("_modules", "_parameters", "_buffers")
_CACHED_FUNCTION = type(functools.cache(len))


@dataclass(frozen=True, slots=True)
class Path:
    # The steps, with items made alike and repeats dropped, so that a pile has one pattern.
    pattern: tuple[str, ...]
    exact: str | None
    # The code in which the root is a variable.
    code: CodeType | None = None
    is_local: bool = False
    # The last variable or attribute on the way, and for an attribute the class that has it.
    identifier: str = ""
    owner: type | None = None
    module: str | None = None
    # The object is a dict whose keys are written as attributes.
    is_namespace: bool = False

    @staticmethod
    def of(name: str, **details: Any) -> "Path":
        return Path((name,), name, **details)

    @property
    def name(self) -> str:
        return self.exact or "".join(self.pattern)

    def then(self, step: str, exact: str | None = None) -> "Path":
        pattern = (*self.pattern, step)
        for length in range(1, _LONGEST_LINK + 1):
            link = pattern[-length:]
            if link == pattern[-2 * length : -length] and link != (_ANY_ITEM,):
                pattern = pattern[:-length]
                break
        name = self.exact and self.exact + (exact or step)
        if len(pattern) > _LONGEST_NAME:
            pattern = self.pattern
        if name and len(name) > _LONGEST_NAME:
            name = None
        return Path(
            pattern, name, self.code, self.is_local, self.identifier, self.owner, self.module
        )

    def attribute(self, name: str) -> "Path":
        if name.isdigit():
            return self.then(_ANY_ITEM, f"[{name}]")
        return replace(self.then(f".{name}"), identifier=name)


def of_nameless(value: object) -> Path:
    return Path.of(f"<{inert.class_name(type(value))}>")


def spell(paths: dict[int, Path], links: list[tuple[Any, list[Any]]], deadline: Deadline) -> None:
    """Adds the path of each child in `links` to `paths`, by identity."""
    for parent, children in deadline.bound(links):
        path = paths.get(id(parent)) or of_nameless(parent)
        if inert.is_a(parent, type):
            path = Path.of(inert.class_name(parent), owner=parent, is_namespace=True)
            paths.update(dict.fromkeys(map(id, children), path))
            continue
        wanted = set(map(id, children))
        for child, step in deadline.bound(_steps(parent, path, wanted)):
            paths.setdefault(id(child), step)
        unknown = path.then(".<cache>" if type(parent) is _CACHED_FUNCTION else ".…")
        for child_id in wanted:
            paths.setdefault(child_id, unknown)


def _steps(parent: Any, path: Path, wanted: set[int]) -> Iterator[tuple[object, Path]]:
    if type(parent) is CellType:
        yield from ((child, path) for child in _contents(parent))
    elif path.is_namespace and inert.is_a(parent, dict):
        yield from _attribute_steps(list(dict.items(parent)), path, wanted)
    elif inert.is_a(parent, dict):
        yield from _key_steps(list(dict.items(parent)), path, wanted)
    for kind in (list, tuple, collections.deque, set, frozenset):
        if inert.is_a(parent, kind):
            items = list(kind.__iter__(parent))
            is_ordered = kind not in (set, frozenset)
            for index, child in itertools.compress(enumerate(items), are_among(items, wanted)):
                yield child, path.then(_ANY_ITEM, f"[{index}]" if is_ordered else None)
    if type(parent) is FunctionType:
        for name, cell in zip(parent.__code__.co_freevars, parent.__closure__ or (), strict=False):
            yield cell, path.then(f".<closure>.{name}")
    if not any(type(parent) is plain for plain in (dict, list, tuple)):
        yield from _member_steps(parent, path, wanted)


def _contents(cell: CellType) -> list[object]:
    try:
        return [cell.cell_contents]
    except ValueError:
        return []


def _member_steps(parent: Any, path: Path, wanted: set[int]) -> Iterator[tuple[object, Path]]:
    module = path.name if inert.is_a(parent, torch.nn.Module) else path.module
    path = replace(path, owner=type(parent), module=module)
    attributes = inert.attributes(parent)
    if id(attributes) in wanted:
        yield attributes, replace(path, is_namespace=True)
    yield from _attribute_steps(list(dict.items(attributes)), path, wanted)
    yield from _attribute_steps(inert.slots(parent), path, wanted)


def _attribute_steps(
    items: Iterable[tuple[Any, object]], path: Path, wanted: set[int]
) -> Iterator[tuple[object, Path]]:
    for name, child in items:
        if id(child) in wanted and type(name) is str:
            is_table = path.module is not None and name in _MODULE_TABLES
            yield child, replace(path, is_namespace=True) if is_table else path.attribute(name)


def _key_steps(
    items: list[tuple[Any, object]], path: Path, wanted: set[int]
) -> Iterator[tuple[object, Path]]:
    for key, child in items:
        if id(child) in wanted:
            is_word = type(key) is str and len(key) <= _LONGEST_KEY
            is_index = type(key) is int and abs(key) < 10**_LONGEST_KEY
            exact = f"[{key!r}]" if is_word or is_index else _ANY_ITEM
            is_field = is_word and len(items) <= _MOST_FIELDS
            yield child, path.then(exact if is_field else _ANY_ITEM, exact)
