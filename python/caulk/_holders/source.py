"""Finds the statement that stores into a name."""

import ast
import collections
import linecache
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from types import FunctionType

from . import inert
from .paths import Path
from .roots import is_users
from .table import SourceLine

_ADDING_METHODS = frozenset(
    ("add", "append", "appendleft", "extend", "insert", "put", "setdefault", "update")
)
# A longer line is more likely data than code.
_LONGEST_LINE = 160


@dataclass(frozen=True)
class Store:
    place: SourceLine
    is_attribute: bool
    function: str
    class_name: str
    adds: bool
    is_in_loop: bool
    # As in `total += loss`, or `h = cell(x, h)`.
    uses_old_value: bool

    def likelihood(self) -> tuple[bool, ...]:
        """Memory piles up where something is added again and again, not where a name is set up."""
        return (self.adds, self.uses_old_value, self.is_in_loop, self.function != "__init__")


class Sources:
    def __init__(self) -> None:
        self._files: dict[str, dict[str, list[Store]]] = {}

    def store_into(self, path: Path) -> Store | None:
        # Where a library sets up an empty container says nothing about what fills it.
        stores = (
            store
            for store in self._candidates(path)
            if store.function != "__init__" or is_users(store.place.file)
        )
        return max(stores, key=Store.likelihood, default=None)

    def _candidates(self, path: Path) -> Iterator[Store]:
        in_root_file = self._stores(path.code.co_filename, path.identifier) if path.code else []
        if path.owner is None:
            function = path.code.co_name if path.code and path.is_local else None
            for store in in_root_file:
                # A function can add to a global, but what it assigns is a local of its own.
                is_global = not store.function or store.adds
                is_in_scope = store.function == function if function else is_global
                if is_in_scope and not store.is_attribute:
                    yield store
            return
        yield from (store for store in in_root_file if store.is_attribute and not store.class_name)
        for kind in inert.ancestry(path.owner):
            members = list(inert.class_members(kind).values())
            files = {each.__code__.co_filename for each in members if type(each) is FunctionType}
            for file in sorted(files):
                for store in self._stores(file, path.identifier):
                    if store.is_attribute and store.class_name == inert.class_name(kind):
                        yield store

    def _stores(self, file: str, identifier: str) -> list[Store]:
        if file not in self._files:
            self._files[file] = _stores_in(file)
        return self._files[file].get(identifier, [])


def _stores_in(file: str) -> dict[str, list[Store]]:
    # A notebook's cells are in this cache too.
    lines = linecache.getlines(file)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse("".join(lines))
    except (SyntaxError, ValueError, RecursionError):
        return {}
    stores = collections.defaultdict(list)
    for statement, function, class_name, is_in_loop in _statements(tree, "", "", False):
        for target, adds in _targets(statement):
            text = lines[statement.lineno - 1].strip()[:_LONGEST_LINE]
            identifier = _identifier(target)
            stores[identifier].append(
                Store(
                    SourceLine(file, statement.lineno, text),
                    is_attribute=isinstance(target, ast.Attribute),
                    function=function,
                    class_name=class_name,
                    adds=adds,
                    is_in_loop=is_in_loop,
                    uses_old_value=_uses_old_value(statement, identifier),
                )
            )
    return stores


def _statements(
    node: ast.AST, function: str, class_name: str, is_in_loop: bool
) -> Iterator[tuple[ast.stmt, str, str, bool]]:
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        function, is_in_loop = node.name, False
    elif isinstance(node, ast.ClassDef):
        class_name = node.name
    elif isinstance(node, ast.For | ast.AsyncFor | ast.While):
        is_in_loop = True
    if isinstance(node, ast.stmt):
        yield node, function, class_name, is_in_loop
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.expr):
            yield from _statements(child, function, class_name, is_in_loop)


def _targets(statement: ast.stmt) -> Iterator[tuple[ast.expr, bool]]:
    """Each variable or attribute that is stored into, and whether an item is added to it."""
    match statement:
        case ast.Assign(targets=targets):
            for target in targets:
                yield from _stored(target, adds=False)
        case ast.AugAssign(target=target) | ast.AnnAssign(target=target) | ast.For(target=target):
            yield from _stored(target, adds=False)
        case ast.Expr(value=ast.Call(func=ast.Attribute(value=target, attr=method))):
            if method in _ADDING_METHODS:
                yield from _stored(target, adds=True)


def _stored(target: ast.expr, adds: bool) -> Iterator[tuple[ast.expr, bool]]:
    match target:
        case ast.Name() | ast.Attribute():
            yield target, adds
        case ast.Tuple(elts=parts) | ast.List(elts=parts):
            for part in parts:
                yield from _stored(part, adds)
        case ast.Subscript(value=whole) | ast.Call(func=ast.Attribute(value=whole)):
            yield from _stored(whole, adds=True)


def _identifier(node: ast.AST) -> str:
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return ""


def _uses_old_value(statement: ast.stmt, identifier: str) -> bool:
    if isinstance(statement, ast.Assign):
        return identifier in map(_identifier, ast.walk(statement.value))
    return isinstance(statement, ast.AugAssign)
