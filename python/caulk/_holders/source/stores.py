"""Lists the statements of a file that store into a variable or an attribute."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from ..paths import Key
from .syntax import ADDS_ITEM, ADDS_ITEMS, Function, SourceFile, last_name, locals_of

Form = Literal["replaces", "adds_item", "accumulates", "updates"]

_JOINING_FUNCTIONS = frozenset(("cat", "concat", "concatenate", "hstack", "vstack"))


@dataclass(frozen=True)
class Surroundings:
    # Outermost first.
    functions: tuple[Function, ...] = ()
    class_name: str = ""
    # The innermost loop of the same function.
    loop: ast.stmt | None = None

    @property
    def function(self) -> str:
        return _name_of(self.functions[-1]) if self.functions else ""

    def binder_of(self, variable: str) -> str:
        """The function whose variable this is here; empty for a global."""
        binders = (each for each in reversed(self.functions) if variable in locals_of(each))
        return next(map(_name_of, binders), "")


class Store(NamedTuple):
    file: SourceFile
    line: int
    surroundings: Surroundings
    form: Form
    # `self.log["loss"].append(x)` has the base `self.log`, the target `self.log["loss"]`, the keys
    # "loss" and None, and the value `x`. A key is None if it is not a constant.
    base: ast.expr
    target: ast.expr
    keys: tuple[Key, ...]
    value: ast.expr | None

    @property
    def is_loop_variable(self) -> bool:
        loop = self.surroundings.loop
        return isinstance(loop, ast.For) and self.target in ast.walk(loop.target)


class _Write(NamedTuple):
    form: Form
    target: ast.expr
    value: ast.expr | None
    # The key under which an item is added to the target, if one is.
    keys: tuple[Key, ...] = ()


def stores_in(file: SourceFile) -> dict[str, list[Store]]:
    """By the last name of their base."""
    stores: dict[str, list[Store]] = {}
    for node, around in _statements_and_lambdas(file):
        for line, write in _writes(node, around):
            base, keys = _without_items(write.target)
            store = Store(
                file, line, around, write.form, base, write.target, keys + write.keys, write.value
            )
            stores.setdefault(last_name(base), []).append(store)
    return stores


def key_of(node: ast.expr | None) -> Key:
    match node:
        case ast.Constant(value=str() | int() as key):
            return key
    return None


def _name_of(function: Function) -> str:
    return "<lambda>" if isinstance(function, ast.Lambda) else function.name


def _statements_and_lambdas(file: SourceFile) -> Iterator[tuple[ast.AST, Surroundings]]:
    pending: list[tuple[ast.AST, Surroundings]] = [(file.tree, Surroundings())]
    while pending:
        node, around = pending.pop()
        if isinstance(node, Function):
            around = replace(around, functions=(*around.functions, node), loop=None)
        elif isinstance(node, ast.ClassDef):
            around = replace(around, class_name=node.name)
        elif isinstance(node, ast.For | ast.AsyncFor | ast.While):
            around = replace(around, loop=node)
        if isinstance(node, ast.stmt | ast.Lambda):
            yield node, around
        pending += ((child, around) for child in ast.iter_child_nodes(node))


def _writes(node: ast.AST, around: Surroundings) -> Iterator[tuple[int, _Write]]:
    match node:
        case ast.Assign(targets=targets, value=value):
            for target in targets:
                yield from ((node.lineno, each) for each in _assigned(target, value, value))
        case ast.AnnAssign(target=target, value=ast.expr() as value):
            yield from ((node.lineno, each) for each in _assigned(target, value, value))
        case ast.For(target=target, iter=items):
            yield from ((node.lineno, each) for each in _assigned(target, None, items))
        case ast.AugAssign(target=target, op=ast.Add() | ast.Sub(), value=value):
            yield node.lineno, _sum(target, value)
        case ast.AugAssign(target=target):
            yield node.lineno, _Write("updates", target, None)
        case ast.Expr(value=ast.Call() as call) | ast.Lambda(body=ast.Call() as call):
            yield from ((call.lineno, each) for each in _added_by(call))
        case ast.FunctionDef(name=name, decorator_list=decorators):
            for each in decorators:
                if last_name(each.func if isinstance(each, ast.Call) else each).endswith("cache"):
                    yield each.lineno, _Write("adds_item", _cached(name, around), None)


def _cached(function: str, around: Surroundings) -> ast.expr:
    return ast.Attribute(ast.Name("self"), function) if around.class_name else ast.Name(function)


def _assigned(target: ast.expr, value: ast.expr | None, whole: ast.expr) -> Iterator[_Write]:
    """`value` is the part of `whole` that goes to `target`, if that can be told."""
    if isinstance(target, ast.Tuple | ast.List):
        parts = value.elts if isinstance(value, ast.Tuple | ast.List) else []
        is_starred = any(isinstance(each, ast.Starred) for each in parts + target.elts)
        is_paired = len(parts) == len(target.elts) and not is_starred
        for index, each in enumerate(target.elts):
            part = parts[index] if is_paired else None
            yield from _assigned(each, part, part or whole)
    elif any(_is_same(target, each) for each in ast.walk(whole)):
        yield _update(target, value)
    elif isinstance(target, ast.Subscript):
        yield _Write("adds_item", target.value, value, (key_of(target.slice),))
    else:
        yield _Write("replaces", target, value)


def _update(target: ast.expr, value: ast.expr | None) -> _Write:
    match value:
        case ast.BinOp(left=old, op=ast.Add() | ast.Sub(), right=new) if _is_same(target, old):
            return _sum(target, new)
        case ast.BinOp(left=new, op=ast.Add(), right=old) if _is_same(target, old):
            return _sum(target, new)
        case ast.Call(
            func=join, args=[ast.List(elts=[old, new]) | ast.Tuple(elts=[old, new]), *_]
        ) if last_name(join) in _JOINING_FUNCTIONS and _is_same(target, old):
            return _Write("updates", target, new)
        # This ends the old value's history, where any other update carries it on.
        case ast.Call(func=ast.Attribute(attr="detach")):
            return _Write("replaces", target, value)
    return _Write("updates", target, None)


def _sum(target: ast.expr, addend: ast.expr) -> _Write:
    if isinstance(addend, ast.List | ast.Tuple | ast.ListComp):
        return _Write("adds_item", target, _only_item(addend), (None,))
    return _Write("accumulates", target, addend)


def _added_by(call: ast.Call) -> Iterator[_Write]:
    if isinstance(call.func, ast.Attribute):
        method, target = call.func.attr, call.func.value
        if method in ADDS_ITEM:
            is_plain = len(call.args) == ADDS_ITEM[method] + 1
            yield _Write("adds_item", target, call.args[-1] if is_plain else None, (None,))
        elif method in ADDS_ITEMS:
            item = _only_item(call.args[0]) if call.args else None
            yield _Write("adds_item", target, item, (None,))


def _only_item(items: ast.expr) -> ast.expr | None:
    match items:
        case ast.List(elts=[item]) | ast.Tuple(elts=[item]):
            return item
    return None


def _without_items(target: ast.expr) -> tuple[ast.expr, tuple[Key, ...]]:
    match target:
        case (
            ast.Subscript(value=whole, slice=key)
            | ast.Call(func=ast.Attribute(value=whole, attr="setdefault" | "get"), args=[key, *_])
        ):
            base, keys = _without_items(whole)
            return base, (*keys, key_of(key))
    return target, ()


def _is_same(target: ast.expr, other: ast.AST) -> bool:
    is_alike = type(target) is type(other) and last_name(target) == last_name(other)
    return is_alike and ast.unparse(target) == ast.unparse(other)
