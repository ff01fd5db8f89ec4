"""Follows a value through the user's source, to see whether it gets to a backward pass.

Variables are followed from statement to statement. Attributes and functions go by their bare names,
whatever they belong to: a false yes withholds advice to detach, but a false no breaks training.
"""

import ast
from collections.abc import Iterable, Iterator

from .flow import Flow, Point
from .syntax import ADDS_ITEM, ADDS_ITEMS, last_name, parameters_of

# A symbol is a variable `x`, an attribute `.x`, the result `f()`, the arguments `f(…)`, or this.
_BACKWARD = "<backward>"
_BACKWARD_FUNCTIONS = frozenset(("backward", "grad", "manual_backward"))
# Members whose results have no autograd history.
_CUTTING_MEMBERS = frozenset(
    ("argmax", "data", "detach", "device", "dtype", "item", "numpy", "shape", "size", "tolist")
)
_CUTTING_FUNCTIONS = frozenset(("bool", "float", "int", "len", "print", "str"))


def has_backward(tree: ast.AST) -> bool:
    calls = (node for node in ast.walk(tree) if isinstance(node, ast.Call))
    return any(last_name(call.func) in _BACKWARD_FUNCTIONS for call in calls)


class Taint:
    def __init__(self, flows: list[Flow], is_trained: bool) -> None:
        """If the program `is_trained`, a result that only a library receives may be a loss."""
        self._flows = flows
        self._is_trained = is_trained
        self._moves = {
            point: list(_moves(point, flow.name)) for flow in flows for point in flow.points
        }
        self._called = {
            f"{last_name(node.func)}()"
            for flow in flows
            if not flow.name
            for node in ast.walk(flow.definition)
            if isinstance(node, ast.Call)
        }

    def reaches_backward(self, symbol: str, flow: Flow | None, starts: Iterable[int]) -> bool:
        """For the value that the symbol has as one of `starts` begins."""
        pending = [(symbol, flow, tuple(starts))]
        seen = set(pending)
        while pending:
            symbol, flow, starts = pending.pop()
            if symbol == _BACKWARD or (self._is_trained and self._goes_to_library(symbol)):
                return True
            fresh = set(self._spread(symbol, flow, starts)) - seen
            seen |= fresh
            pending += fresh
        return False

    def _goes_to_library(self, symbol: str) -> bool:
        return symbol == "forward()" or (symbol.endswith("()") and symbol not in self._called)

    def _spread(
        self, symbol: str, home: Flow | None, starts: Iterable[int]
    ) -> Iterator[tuple[str, Flow | None, tuple[int, ...]]]:
        for flow in self._flows:
            if symbol == f"{flow.name}(…)" and not isinstance(flow.definition, ast.Module):
                names = parameters_of(flow.definition) - {"self"}
                yield from ((name, flow, tuple(flow.entry)) for name in names)
            for point in _points_that_see(symbol, flow, home, starts):
                for sources, sinks in self._moves[point]:
                    if symbol in sources:
                        yield from ((sink, flow, tuple(point.following)) for sink in sinks)


def _points_that_see(
    symbol: str, flow: Flow, home: Flow | None, starts: Iterable[int]
) -> Iterable[Point]:
    if not symbol.isidentifier():
        return flow.points
    if flow is home and (symbol in flow.locals or not flow.name):
        return flow.while_unchanged(symbol, starts)
    # A function may be called at any time, and shares every variable that is not its own.
    is_shared = home is None or symbol not in home.locals
    is_nested = home is not None and _is_inside(flow, home)
    if symbol in flow.locals:
        return flow.points if is_shared and home and _is_inside(home, flow) else ()
    return flow.points if is_shared or is_nested else ()


def _is_inside(inner: Flow, outer: Flow) -> bool:
    a, b = inner.definition, outer.definition
    if isinstance(a, ast.Module) or isinstance(b, ast.Module):
        return False
    return b.lineno < a.lineno <= (b.end_lineno or 0)


def _moves(point: Point, function: str) -> Iterator[tuple[set[str], list[str]]]:
    """Each way in which the point passes values on: from any of some symbols, to all of others."""
    match point.statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return
        case ast.AugAssign(target=target, value=value):
            yield _carried([value]), _receivers([target])
        case ast.Return(value=ast.expr() as value) | ast.Expr(value=ast.Yield(value=value)):
            yield _carried([value]), [f"{function}()"]
    yield _carried(point.parts), _receivers(point.targets)
    for node in (node for part in point.parts for node in ast.walk(part)):
        if isinstance(node, ast.NamedExpr):
            yield _carried([node.value]), [node.target.id]
        elif isinstance(node, ast.Call):
            yield from _moves_of_call(node, point)


def _moves_of_call(call: ast.Call, point: Point) -> Iterator[tuple[set[str], list[str]]]:
    name, arguments = last_name(call.func), _carried([*call.args, *call.keywords])
    if name in _BACKWARD_FUNCTIONS:
        yield _carried(point.parts), [_BACKWARD]
    elif isinstance(call.func, ast.Attribute) and (name in ADDS_ITEM or name in ADDS_ITEMS):
        yield arguments, _receivers([call.func.value])
    yield arguments, [f"{name}(…)"]


def _carried(nodes: Iterable[ast.AST | None]) -> set[str]:
    """The symbols whose autograd history the values of `nodes` may share."""
    symbols = set()
    pending = [node for node in nodes if node is not None]
    while pending:
        match node := pending.pop():
            case ast.Attribute(attr=name) if name in _CUTTING_MEMBERS:
                continue
            case ast.Call(func=ast.Name(id=name)) if name in _CUTTING_FUNCTIONS:
                continue
            case ast.Call(func=function):
                symbols.add(f"{last_name(function)}()")
            case ast.Name(ctx=ast.Load()) | ast.Attribute(ctx=ast.Load()):
                symbols.add(symbol_of(node))
        pending += ast.iter_child_nodes(node)
    return symbols


def _receivers(targets: Iterable[ast.expr]) -> list[str]:
    symbols = []
    for target in targets:
        match target:
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                symbols += _receivers(parts)
            case (
                ast.Subscript(value=whole)
                | ast.Starred(value=whole)
                | ast.Call(func=ast.Attribute(value=whole))
            ):
                symbols += _receivers([whole])
            case ast.Name() | ast.Attribute():
                symbols.append(symbol_of(target))
    return symbols


def symbol_of(node: ast.AST) -> str:
    return f".{node.attr}" if isinstance(node, ast.Attribute) else last_name(node)
