"""Names parameters and buffers after their model, even where an optimizer is the shorter way."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import torch

from . import inert
from .paths import Path


def _table(module: object, name: str) -> list[tuple[str, Any]]:
    table = dict.get(inert.attributes(module), name)
    entries = list(dict.items(table)) if table is not None and inert.is_a(table, dict) else []
    return [(key, value) for key, value in entries if value is not None]


def weights_of(modules: list[tuple[Any, Path]]) -> Iterator[tuple[Any, Path]]:
    """Those of one model share a pattern, so that they take one row and not hundreds."""
    inner = {id(child) for module, _ in modules for _, child in _table(module, "_modules")}
    visited = set()
    for model, model_path in modules:
        pending = [] if id(model) in inner else [(model, model_path)]
        while pending:
            module, path = pending.pop()
            if id(module) in visited or not inert.is_a(module, torch.nn.Module):
                continue
            visited.add(id(module))
            for kind in ("parameters", "buffers"):
                shared = Path((*model_path.pattern, f".{kind}()"), None, path.code, path.is_local)
                for key, tensor in _table(module, f"_{kind}"):
                    yield tensor, replace(shared, exact=path.attribute(key).exact, module=path.name)
            pending += ((child, path.attribute(key)) for key, child in _table(module, "_modules"))
