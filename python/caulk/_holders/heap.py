"""Walks Python's objects breadth first, and finds the way back from the few that matter.

A loop in Python over millions of objects would take many seconds. So each level is handled in
batches by functions written in C, and parents are worked out afterwards, where they are wanted.
"""

import collections
import gc
import itertools
import operator
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from .deadline import Deadline

# Large enough to hide the cost of a Python call, and small enough to search one by one.
_BATCH = 512


def _batches(objects: list[Any]) -> Iterator[list[Any]]:
    return (objects[start : start + _BATCH] for start in range(0, len(objects), _BATCH))


def are_among(objects: Iterable[object], ids: set[int]) -> Iterator[bool]:
    return map(ids.__contains__, map(id, objects))


@dataclass
class Walk:
    """The objects that were first reached from some roots, by their distance from them."""

    levels: list[list[Any]] = field(default_factory=list)
    # Those of the kinds that the heap looks for, nearest first, with their level.
    found: list[tuple[Any, int]] = field(default_factory=list)

    def links_to(
        self, targets: Iterable[tuple[Any, int]], deadline: Deadline
    ) -> list[tuple[Any, list[Any]]]:
        """Each parent on the way to a target with its children on the way, from the roots down."""
        wanted: dict[int, set[int]] = collections.defaultdict(set)
        for target, level in targets:
            wanted[level].add(id(target))
        links = []
        for level in range(max(wanted, default=0), 0, -1):
            orphans = wanted.pop(level, set())
            for batch in deadline.bound(_batches(self.levels[level - 1])):
                if not orphans:
                    break
                if orphans.isdisjoint(map(id, gc.get_referents(*batch))):
                    continue
                for parent in batch:
                    if children := _take_children(parent, orphans):
                        links.append((parent, children))
                        wanted[level - 1].add(id(parent))
        return links[::-1]


def _take_children(parent: object, orphans: set[int]) -> list[Any]:
    referents = gc.get_referents(parent)
    children = list(itertools.compress(referents, are_among(referents, orphans)))
    orphans.difference_update(map(id, children))
    return children


class Heap:
    """Gives each object to the first walk that reaches it."""

    def __init__(self, sought: tuple[type, ...], fences: Iterable[object]) -> None:
        """No walk passes through one of `fences`, unless it is opened."""
        self._sought = sought
        self._seen = set(map(id, fences))
        # By identity, since hashing a class can run its metaclass's code.
        self._known_types: dict[int, type] = {}
        self._sought_types: set[int] = set()

    def open(self, objects: Iterable[object]) -> None:
        self._seen.difference_update(map(id, objects))

    def unseen(self, objects: list[Any]) -> list[Any]:
        is_seen = are_among(objects, self._seen)
        return list(itertools.compress(objects, map(operator.not_, is_seen)))

    def walk(self, roots: list[Any], deadline: Deadline, ends: tuple[type, ...] = ()) -> Walk:
        """Objects of the sought kinds in `ends` are found, but not looked into."""
        walk = Walk()
        reached: Iterable[list[Any]] = [roots]
        while True:
            level: list[Any] = []
            for objects in reached:
                # What the collector does not track cannot refer to a tensor.
                for batch in deadline.bound(_batches(list(filter(gc.is_tracked, objects)))):
                    fresh = self._take_fresh(batch)
                    for each in self.sought_among(list(fresh.values())):
                        walk.found.append((each, len(walk.levels)))
                        if issubclass(type(each), ends):
                            del fresh[id(each)]
                    level += fresh.values()
            if not level:
                return walk
            walk.levels.append(level)
            reached = (gc.get_referents(*batch) for batch in deadline.bound(_batches(level)))

    def _take_fresh(self, objects: list[Any]) -> dict[int, Any]:
        fresh = dict(zip(map(id, objects), objects, strict=True))
        for known in self._seen.intersection(fresh):
            del fresh[known]
        self._seen.update(fresh)
        return fresh

    def sought_among(self, objects: list[Any]) -> list[Any]:
        type_ids = list(map(id, map(type, objects)))
        distinct = set(type_ids)
        for type_id in distinct.difference(self._known_types):
            kind = self._known_types[type_id] = type(objects[type_ids.index(type_id)])
            if issubclass(kind, self._sought):
                self._sought_types.add(type_id)
        if self._sought_types.isdisjoint(distinct):
            return []
        return list(itertools.compress(objects, map(self._sought_types.__contains__, type_ids)))


def held_from_outside(objects: list[Any], deadline: Deadline) -> list[Any]:
    """Those that have more references than the others account for, as the collector decides it.

    The list itself must be the caller's only reference to them.
    """
    inner: collections.Counter[int] = collections.Counter()
    for start in deadline.bound(range(0, len(objects), _BATCH)):
        inner.update(map(id, gc.get_referents(*objects[start : start + _BATCH])))
    # A new object shows how many references the counting itself adds.
    (own,) = map(sys.getrefcount, [object()])
    counts = list(map(sys.getrefcount, objects))
    pairs = deadline.bound(zip(objects, counts, strict=True))
    return [each for each, count in pairs if count - own > inner[id(each)]]
