"""Finds the line after which a variable can be deleted, since nothing reads its value again."""

import ast
import collections

from ..paths import Variable
from ..table import SourceLine
from .flow import Flow, Flows, Point, captured_in, reachable
from .syntax import LONGEST_LINE, SourceFile, parameters_of

# Names by which code can read a variable without naming it.
_REFLECTION = frozenset(("eval", "exec", "globals", "locals", "__main__"))


def last_use(variable: Variable, file: SourceFile, flows: Flows) -> SourceLine | None:
    """None unless a `del` on the next line is safe, and would have run by now."""
    flow = flows.around(file, variable.function, variable.line)
    if flow is None or file.may_have_changed() or not _sees_every_use(flow, variable.name):
        return None
    now = flow.at(variable.line)
    if _is_read_from(flow, variable.name, now):
        return None
    if loop := _finished_loop_with_last_use(flow, variable):
        header = file.words(loop)[: LONGEST_LINE - 1].removesuffix(":")
        return SourceLine(file.path, loop.lineno, header + ":")
    mentions = _latest_mentions(flow, variable.name, now)
    if len(mentions) != 1:
        return None
    (last,) = mentions
    if last.statement is None or _is_read_from(flow, variable.name, last.following):
        return None
    # One that is set and never used may be there just to keep its memory.
    is_being_replaced = any(variable.name in flow.points[number].binds for number in now)
    if variable.name not in last.reads and not is_being_replaced:
        return None
    start, end = last.statement.lineno, last.statement.end_lineno or 0
    # After `if ready: use(x)`, the next line belongs to another block.
    sharers = [flow.points[number] for number in flow.at(start) + flow.at(end)]
    if end == variable.line or not all(each.is_simple for each in sharers):
        return None
    # The `del` goes after the whole statement.
    return SourceLine(file.path, end, file.words(last.statement)[:LONGEST_LINE])


def _finished_loop_with_last_use(flow: Flow, variable: Variable) -> ast.For | ast.While | None:
    """Only a loop at the outermost level, which runs once, so that a `del` after it does too."""

    def uses_in(statement: ast.stmt) -> list[ast.expr_context]:
        names = (each for each in ast.walk(statement) if isinstance(each, ast.Name))
        return [each.ctx for each in names if each.id == variable.name]

    users = list(filter(uses_in, flow.definition.body))
    if not users or any(isinstance(use, ast.Del) for each in users for use in uses_in(each)):
        return None
    first, last = users[0], users[-1]
    # A loop may run no times, so the variable has to be there before it.
    is_set_before = isinstance(first, ast.Assign) and any(
        isinstance(use, ast.Store) for use in uses_in(first)
    )
    if not is_set_before or not isinstance(last, ast.For | ast.While):
        return None
    return last if (last.end_lineno or variable.line) < variable.line else None


def _sees_every_use(flow: Flow, name: str) -> bool:
    definition = flow.definition
    # An argument is the caller's too.
    if not isinstance(definition, ast.Module) and (
        name in parameters_of(definition) or name not in flow.locals
    ):
        return False
    is_reflective = any(point.reads & _REFLECTION for point in flow.points)
    return not is_reflective and name not in captured_in(definition)


def _is_read_from(flow: Flow, name: str, starts: list[int]) -> bool:
    return any(name in point.reads for point in flow.while_unchanged(name, starts))


def _latest_mentions(flow: Flow, name: str, now: list[int]) -> list[Point]:
    """The last point to use or set the variable, on each way to `now`."""
    before = collections.defaultdict(list)
    for number, point in enumerate(flow.points):
        for later in (*point.following, *point.on_error):
            before[later].append(number)

    def is_mention(number: int) -> bool:
        return name in flow.points[number].reads or name in flow.points[number].binds

    starts = (earlier for number in now for earlier in before[number])
    passed = reachable(starts, lambda number: () if is_mention(number) else before[number])
    return [flow.points[number] for number in passed if is_mention(number)]
