"""Takes the comment and the private literals out of a line of source."""

import ast
import re
from collections.abc import Iterator

from ..._privacy import PLACEHOLDER, is_public_key, is_public_number, is_public_string

_METHODS_WITH_KEY = frozenset(("get", "pop", "setdefault"))
# Templates came in Python 3.14.
_INTERPOLATED = (ast.JoinedStr, getattr(ast, "TemplateStr", ast.JoinedStr))


def redacted(tree: ast.AST, number: int, line: str, start: int = 0, end: int | None = None) -> str:
    """The tree's line of that number, or the part between two columns as a node gives them.

    Only the tree can show that a line begins inside a string.
    """
    source = line.encode()[:end]
    shown, position = "", start
    literals = sorted(_literals_on(tree, number), key=lambda each: _columns(each[0], number)[0])
    for literal, is_key in literals:
        first, last = _columns(literal, number)
        written = source[max(first, start) : last].decode()
        if written:
            is_whole = literal.lineno == literal.end_lineno
            shown += source[position:first].decode()
            is_public = is_whole and _is_public(literal, written, is_key)
            shown += written if is_public else _placeholder(literal, written)
            position = len(source) if last is None else last
    # No literal is left that could hold this sign.
    return (shown + source[position:].decode().partition("#")[0]).strip()


def _columns(literal: ast.expr, number: int) -> tuple[int, int | None]:
    first = literal.col_offset if literal.lineno == number else 0
    return first, literal.end_col_offset if literal.end_lineno == number else None


def _literals_on(tree: ast.AST, number: int) -> Iterator[tuple[ast.expr, bool]]:
    """Each comes with whether it is a key."""
    pending, keys = [tree], set[ast.AST | None]()
    while pending:
        node = pending.pop()
        if (getattr(node, "end_lineno", None) or number) < number:
            continue
        if _is_string(node) or _is_number(node):
            assert isinstance(node, ast.expr)
            if node.lineno <= number:
                yield node, node in keys
        # Decorators come before the first line of their definition.
        elif getattr(node, "lineno", 0) <= number or hasattr(node, "decorator_list"):
            keys.update(_keys_in(node))
            pending += ast.iter_child_nodes(node)


def _keys_in(node: ast.AST) -> list[ast.expr | None]:
    match node:
        case ast.Subscript(slice=key):
            return [key]
        case ast.Dict(keys=keys):
            return keys
        case ast.Call(func=ast.Attribute(attr=name), args=[key, *_]) if name in _METHODS_WITH_KEY:
            return [key]
    return []


def _is_string(node: ast.AST) -> bool:
    is_plain = isinstance(node, ast.Constant) and isinstance(node.value, str | bytes)
    return is_plain or isinstance(node, _INTERPOLATED)


def _is_number(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) in (int, float, complex)


def _is_public(literal: ast.expr, written: str, is_key: bool) -> bool:
    if _is_number(literal):
        return is_public_key(written) if is_key else is_public_number(written)
    # A prefix, an escape or a second pair of quotation marks is left inside, and fails both tests.
    inside = written[1:-1]
    return is_public_string(inside) or (is_key and is_public_key(inside))


def _placeholder(literal: ast.expr, written: str) -> str:
    if _is_number(literal):
        return PLACEHOLDER
    quote = "'" if re.match(r"[A-Za-z]*'", written) else '"'
    return quote + PLACEHOLDER + quote
