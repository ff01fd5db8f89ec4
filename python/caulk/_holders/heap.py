"""Walks Python's objects breadth first, and finds the way back from the few that matter.

A loop in Python over millions of objects would take many seconds. So they are handled in batches
by functions written in C, and parents are worked out afterwards, where they are wanted.
"""

import collections
import gc
import itertools
import operator
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from .deadline import Deadline

# Large enough to hide the cost of a Python call, and small enough to search one by one.
_BATCH = 512


def _batches(objects: list[Any]) -> Iterator[list[Any]]:
    return (objects[start : start + _BATCH] for start in range(0, len(objects), _BATCH))


def are_among(objects: Iterable[object], ids: set[int]) -> Iterator[bool]:
    return map(ids.__contains__, map(id, objects))


# In place of the number of a batch.
ROOTS = -1


class _Batch(NamedTuple):
    objects: list[Any]
    # The number of the batch that has their parents.
    origin: int


@dataclass
class Walk:
    """The objects that were first reached from some roots, nearest first."""

    batches: list[_Batch] = field(default_factory=list)
    # The objects of the kinds that the heap looks for, each with its origin.
    found: list[tuple[Any, int]] = field(default_factory=list)

    def objects(self) -> Iterator[Any]:
        return itertools.chain.from_iterable(batch.objects for batch in self.batches)

    def links_to(
        self, targets: Iterable[tuple[Any, int]], deadline: Deadline
    ) -> list[tuple[Any, list[Any]]]:
        """Each parent on the way to a target with its children on the way, from the roots down."""
        wanted: dict[int, set[int]] = collections.defaultdict(set)
        for target, origin in targets:
            wanted[origin].add(id(target))
        links = []
        numbers = (each for each in reversed(range(len(self.batches))) if each in wanted)
        for number in deadline.bound(numbers):
            orphans, batch = wanted.pop(number), self.batches[number]
            for parent in batch.objects:
                if children := _take_children(parent, orphans):
                    links.append((parent, children))
                    wanted[batch.origin].add(id(parent))
                if not orphans:
                    break
        return links[::-1]


def _take_children(parent: object, orphans: set[int]) -> list[Any]:
    referents = gc.get_referents(parent)
    children = list(itertools.compress(referents, are_among(referents, orphans)))
    orphans.difference_update(map(id, children))
    return children


def _reference_counts(objects: list[Any]) -> Iterator[int]:
    return map(sys.getrefcount, objects)


# A new object shows how many references a list and the counting itself add.
(_OWN_REFERENCES,) = _reference_counts([object()])
# The three more are one parent, the list of all objects, and the list that its batch was cut from.
_REFERENCES_OF_ONLY_CHILD = _OWN_REFERENCES + 3


class Heap:
    """Gives each object to the first walk that reaches it.

    Looking millions of objects up in a set would take most of the time. But most have one parent,
    and so cannot be reached twice. If the counts mislead, as for frozen objects, which are in no
    list of the collector's, an object is looked into twice, and no more.
    """

    def __init__(self, sought: tuple[type, ...], fences: Iterable[object]) -> None:
        """No walk passes through one of `fences`, unless it is opened."""
        self._sought = sought
        self._all = gc.get_objects()
        # Twice, so that none is taken for an only child.
        self._fences = 2 * list(fences)
        self._seen = {id(self), *map(id, self._fences)}
        self._only_children: list[Any] = []
        # By identity, since hashing a class can run its metaclass's code.
        self._known_types: dict[int, type] = {}
        self._sought_types: set[int] = set()

    def close(self) -> None:
        """Until then it keeps every object alive, itself included."""
        self._all.clear()
        self._only_children.clear()

    def open(self, objects: Iterable[object]) -> None:
        self._seen.difference_update(map(id, objects))

    def unseen(self, objects: list[Any]) -> list[Any]:
        """For objects of the sought kinds, and for those from `take_unreached`."""
        is_seen = are_among(objects, self._seen)
        return list(itertools.compress(objects, map(operator.not_, is_seen)))

    def unreached_sought(self, deadline: Deadline) -> Iterator[Any]:
        for batch in deadline.bound(_batches(self._all)):
            yield from self.unseen(self._sought_among(batch))

    def take_unreached(self) -> list[Any]:
        """What no walk has reached. Call it once, and with no `Walk` kept."""
        everything, self._all = self._all, []
        # Each only child shows itself by losing a reference.
        before = list(_reference_counts(everything))
        self._only_children.clear()
        is_same = list(map(operator.eq, before, _reference_counts(everything)))
        return self.unseen(list(itertools.compress(everything, is_same)))

    def walk(self, roots: list[Any], deadline: Deadline, ends: tuple[type, ...] = ()) -> Walk:
        """Objects of the sought kinds in `ends` are found, but not looked into."""
        walk = Walk()
        # What the collector does not track cannot refer to a tensor.
        for batch in deadline.bound(_batches(list(filter(gc.is_tracked, roots)))):
            self._add(walk, self._take_unseen(batch), ROOTS, ends)
        # The list grows as it is read.
        for number, (parents, _) in deadline.bound(enumerate(walk.batches)):
            children = list(filter(gc.is_tracked, gc.get_referents(*parents)))
            for batch in deadline.bound(_batches(children)):
                self._add(walk, self._take_fresh(batch), number, ends)
        return walk

    def _add(self, walk: Walk, objects: list[Any], origin: int, ends: tuple[type, ...]) -> None:
        if sought := self._sought_among(objects):
            self._seen.update(map(id, sought))
            walk.found += ((each, origin) for each in sought)
            closed = {id(each) for each in sought if issubclass(type(each), ends)}
            objects = [each for each in objects if id(each) not in closed] if closed else objects
        if objects:
            walk.batches.append(_Batch(objects, origin))

    def _take_fresh(self, objects: list[Any]) -> list[Any]:
        # Since `take_unreached`, the counts are different, and the objects are few.
        if not self._all:
            return self._take_unseen(objects)
        limit = itertools.repeat(_REFERENCES_OF_ONLY_CHILD)
        is_shared = list(map(operator.gt, _reference_counts(objects), limit))
        only = list(itertools.compress(objects, map(operator.not_, is_shared)))
        self._only_children += only
        return only + self._take_unseen(list(itertools.compress(objects, is_shared)))

    def _take_unseen(self, objects: list[Any]) -> list[Any]:
        # Most often they are the classes of the parents.
        if all(are_among(objects, self._seen)):
            return []
        fresh = dict(zip(map(id, objects), objects, strict=True))
        for known in self._seen.intersection(fresh):
            del fresh[known]
        self._seen.update(fresh)
        return list(fresh.values())

    def _sought_among(self, objects: list[Any]) -> list[Any]:
        distinct = set(map(id, map(type, objects)))
        if self._sought_types.isdisjoint(distinct) and distinct <= self._known_types.keys():
            return []
        kinds = list(map(type, objects))
        for type_id, kind in dict(zip(map(id, kinds), kinds, strict=True)).items():
            self._known_types[type_id] = kind
            if issubclass(kind, self._sought):
                self._sought_types.add(type_id)
        return list(itertools.compress(objects, are_among(kinds, self._sought_types)))


def held_from_outside(objects: list[Any], deadline: Deadline) -> list[Any]:
    """The objects with more references than the others account for, as the collector decides it.

    The list itself must be the caller's only reference to them.
    """
    inner: collections.Counter[int] = collections.Counter()
    for start in deadline.bound(range(0, len(objects), _BATCH)):
        inner.update(map(id, gc.get_referents(*objects[start : start + _BATCH])))
    counts = list(_reference_counts(objects))
    pairs = deadline.bound(zip(objects, counts, strict=True))
    return [each for each, count in pairs if count - _OWN_REFERENCES > inner[id(each)]]
