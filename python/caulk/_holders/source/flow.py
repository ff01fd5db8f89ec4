"""The order in which a function's statements can run. In doubt, it allows for more orders."""

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from .syntax import Function, SourceFile, last_name, locals_of, spans

Definition = ast.Module | ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(eq=False)
class Point:
    """A simple statement, or the part of a compound one that runs apart from its body."""

    statement: ast.stmt | None
    parts: Sequence[ast.AST]
    # The points are numbered, since references among them would make garbage of every analysis.
    following: list[int]
    # Where an exception leads, perhaps before the point has done anything.
    on_error: Sequence[int] = ()
    # What it always assigns to.
    targets: Sequence[ast.expr] = ()
    reads: set[str] = field(init=False)
    binds: set[str] = field(init=False)

    def __post_init__(self) -> None:
        names = (node for part in self.parts for node in ast.walk(part))
        # `del x` needs its variable just as a use does.
        self.reads = {
            each.id
            for each in names
            if isinstance(each, ast.Name) and not isinstance(each.ctx, ast.Store)
        }
        if isinstance(self.statement, ast.AugAssign):
            self.reads.update(_variables_in([self.statement.target]))
        self.binds = set(_variables_in(self.targets))

    @property
    def is_simple(self) -> bool:
        return self.statement in self.parts and not hasattr(self.statement, "body")

    def is_at(self, line: int) -> bool:
        if self.statement is None:
            return False
        parts = (part for part in self.parts if isinstance(part, ast.expr | ast.stmt))
        return line == self.statement.lineno or any(spans(part, line) for part in parts)


@dataclass(frozen=True)
class _Exits:
    on_break: Sequence[int] = ()
    on_continue: Sequence[int] = ()
    on_error: Sequence[int] = ()


class Flow:
    """Of one function, or of the top level of a file."""

    def __init__(self, definition: Definition) -> None:
        self.definition = definition
        self.name = "" if isinstance(definition, ast.Module) else definition.name
        self.locals = set() if isinstance(definition, ast.Module) else locals_of(definition)
        self.points: list[Point] = []
        self.entry = self._block(definition.body, [], _Exits())

    def at(self, line: int) -> list[int]:
        return [number for number, point in enumerate(self.points) if point.is_at(line)]

    def while_unchanged(self, variable: str, starts: Iterable[int]) -> Iterator[Point]:
        """The points that can begin with the value that the variable has at one of `starts`."""

        def onward(number: int) -> Sequence[int]:
            point = self.points[number]
            is_changed = variable in point.binds
            return point.on_error if is_changed else [*point.following, *point.on_error]

        return (self.points[number] for number in reachable(starts, onward))

    def _add(self, point: Point) -> list[int]:
        self.points.append(point)
        return [len(self.points) - 1]

    def _block(self, body: list[ast.stmt], after: list[int], exits: _Exits) -> list[int]:
        for statement in reversed(body):
            after = self._statement(statement, after, exits)
        return after

    def _statement(self, statement: ast.stmt, after: list[int], exits: _Exits) -> list[int]:
        def add(
            parts: Sequence[ast.AST], following: Sequence[int], targets: Sequence[ast.expr] = ()
        ) -> list[int]:
            return self._add(Point(statement, parts, list(following), exits.on_error, targets))

        match statement:
            case ast.If(test=test, body=body, orelse=orelse):
                branches = self._block(body, after, exits) + self._block(orelse, after, exits)
                return add([test], branches)
            case ast.While(test=test) | ast.For(iter=test) | ast.AsyncFor(iter=test):
                head = add([test], self._block(statement.orelse, after, exits))
                inside = replace(exits, on_break=after, on_continue=head)
                first = self._block(statement.body, head, inside)
                if not isinstance(statement, ast.While):
                    first = add([test, statement.target], first, [statement.target])
                self.points[head[0]].following += first
                return head
            case ast.With(items=items, body=body) | ast.AsyncWith(items=items, body=body):
                managers = [item.context_expr for item in items]
                names = [item.optional_vars for item in items if item.optional_vars]
                goes_on = after if any(map(_suppresses, managers)) else []
                inside = replace(exits, on_error=[*exits.on_error, *goes_on])
                return add(managers + names, self._block(body, after, inside), names)
            case ast.Match(subject=subject, cases=cases):
                tests = [part for case in cases for part in (case.pattern, case.guard) if part]
                firsts = [first for case in cases for first in self._block(case.body, after, exits)]
                return add([subject, *tests], firsts + after)
            case ast.Break():
                return add([statement], exits.on_break)
            case ast.Continue():
                return add([statement], exits.on_continue)
            case ast.Return() | ast.Raise():
                return add([statement], [])
            case ast.Assign(targets=targets):
                return add([statement], after, targets)
            case ast.AnnAssign(target=target, value=ast.expr()):
                return add([statement], after, [target])
        # By its fields, since Python 3.10 has no class for `except*`.
        if hasattr(statement, "handlers"):
            return self._try(statement, after, exits)  # type: ignore[arg-type]
        return add([statement], after)

    def _try(self, statement: ast.Try, after: list[int], exits: _Exits) -> list[int]:
        if statement.finalbody:
            anywhere = [*after, *exits.on_break, *exits.on_continue, *exits.on_error]
            after = self._block(statement.finalbody, anywhere, exits)
            exits = replace(exits, on_error=after)
        handlers = []
        for handler in statement.handlers:
            first = self._block(handler.body, after, exits)
            handlers += self._add(Point(None, [handler.type] if handler.type else [], first))
        inside = replace(exits, on_error=[*handlers, *exits.on_error])
        return self._block(statement.body, self._block(statement.orelse, after, exits), inside)


class Flows(dict[SourceFile, list[Flow]]):
    """The flows of each file, with its top level first."""

    def __missing__(self, file: SourceFile) -> list[Flow]:
        self[file] = [Flow(each) for each in ast.walk(file.tree) if isinstance(each, Definition)]
        return self[file]

    def around(self, file: SourceFile, function: str, line: int) -> Flow | None:
        found = (each for each in reversed(self[file]) if each.name == function and each.at(line))
        return next(found, None)


def reachable(starts: Iterable[int], onward: Callable[[int], Iterable[int]]) -> set[int]:
    seen: set[int] = set()
    pending = list(starts)
    while pending:
        if (number := pending.pop()) not in seen:
            seen.add(number)
            pending += onward(number)
    return seen


def captured_in(definition: Definition) -> set[str]:
    """The variables that a nested function or generator can use at any time."""
    captured = set()
    for inner in ast.walk(definition):
        if inner is not definition and isinstance(inner, Function | ast.GeneratorExp):
            names = {each.id for each in ast.walk(inner) if isinstance(each, ast.Name)}
            captured |= names - locals_of(inner) if isinstance(inner, Function) else names
    return captured


def _variables_in(targets: Iterable[ast.expr]) -> Iterator[str]:
    for target in targets:
        match target:
            case ast.Name(id=name):
                yield name
            case ast.Tuple(elts=parts) | ast.List(elts=parts):
                yield from _variables_in(parts)


def _suppresses(manager: ast.expr) -> bool:
    return isinstance(manager, ast.Call) and last_name(manager.func) == "suppress"
