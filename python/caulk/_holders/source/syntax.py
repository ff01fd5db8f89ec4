"""Source files as syntax trees, and the questions about names that every analysis asks."""

import ast
import functools
import linecache
import os
import warnings
from collections.abc import Iterator

from ..._base.library import LOADED_AT
from ..table import SourceLine
from .redaction import redacted

Function = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda

# For each method that adds one item to a collection, which of its arguments that is.
ADDS_ITEM = {"add": 0, "append": 0, "appendleft": 0, "insert": 1, "put": 0, "setdefault": 1}
ADDS_ITEMS = frozenset(("extend", "extendleft", "update"))
# A longer line is more likely data than code.
LONGEST_LINE = 160


class SourceFile:
    """One that cannot be read or parsed is empty. What it quotes has no private literal."""

    def __init__(self, path: str) -> None:
        self.path = path
        # A notebook's cells are in this cache too.
        self._lines = linecache.getlines(path)
        self.text = "".join(self._lines)

    @functools.cached_property
    def tree(self) -> ast.Module:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                return ast.parse(self.text)
        except (SyntaxError, ValueError, RecursionError):
            return ast.Module([], [])

    def may_have_changed(self) -> bool:
        """If it has, the lines that the frames give are not this text's."""
        try:
            return os.stat(self.path).st_mtime > LOADED_AT
        except OSError:
            return False

    def line(self, number: int) -> SourceLine:
        text = redacted(self.tree, number, self._lines[number - 1])
        return SourceLine(self.path, number, text[:LONGEST_LINE])

    def words(self, node: ast.expr | ast.stmt) -> str:
        """As they were written, or on one line if they took several or are not in the file.

        A compound statement is given by its header.
        """
        if node.end_lineno is None or node.lineno != node.end_lineno:
            text = ast.unparse(node)
            return redacted(ast.parse(text), 1, text.partition("\n")[0])
        line = self._lines[node.lineno - 1]
        return redacted(self.tree, node.lineno, line, node.col_offset, node.end_col_offset)


class SourceFiles(dict[str, SourceFile]):
    def __missing__(self, path: str) -> SourceFile:
        self[path] = SourceFile(path)
        return self[path]


def last_name(node: ast.AST) -> str:
    """`b` for both `b` and `a.b`."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return ""


def spans(node: ast.expr | ast.stmt | ast.excepthandler, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or node.lineno)


def parameters_of(function: Function) -> set[str]:
    return {each.arg for each in ast.iter_child_nodes(function.args) if isinstance(each, ast.arg)}


def own_nodes(scope: ast.AST) -> Iterator[ast.AST]:
    """It includes the nested functions, but nothing inside them."""
    pending = list(ast.iter_child_nodes(scope))
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, Function):
            pending += ast.iter_child_nodes(node)


def locals_of(function: Function) -> set[str]:
    bound, declared = parameters_of(function), set()
    for node in own_nodes(function):
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.FunctionDef(name=name):
                bound.add(name)
            case ast.Global(names=names) | ast.Nonlocal(names=names):
                declared.update(names)
    return bound - declared
