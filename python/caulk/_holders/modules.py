"""Names parameters and buffers after their model, even where an optimizer is the shorter way."""

from collections.abc import Iterator
from typing import Any

import torch

from . import inert
from .paths import Name, Part, Path


def _table(module: object, name: str) -> list[tuple[str, Any]]:
    table = dict.get(inert.attributes(module), name)
    entries = list(dict.items(table)) if table is not None and inert.is_a(table, dict) else []
    return [(key, value) for key, value in entries if value is not None]


def parameters_in(model: object) -> Iterator[Any]:
    pending, seen = [model], set()
    while pending:
        module = pending.pop()
        if id(module) not in seen:
            seen.add(id(module))
            yield from (tensor for _, tensor in _table(module, "_parameters"))
            pending += (child for _, child in _table(module, "_modules"))


def weights_of(modules: list[tuple[Any, Path]], names: dict[int, Name]) -> list[tuple[Any, Path]]:
    """The weights of one model share a pattern, so that they take one row and not hundreds.

    Adds the name of each module to `names`, by identity.
    """
    inner = {id(child) for module, _ in modules for _, child in _table(module, "_modules")}
    weights = []
    for model, model_path in modules:
        pending = [] if id(model) in inner else [(model, model_path)]
        while pending:
            module, path = pending.pop()
            if id(module) in names or not inert.is_a(module, torch.nn.Module):
                continue
            names[id(module)] = path.name
            for table in ("parameters", "buffers"):
                shared = model_path.then(Part(f".{table}()"))
                shared = shared._replace(kind="weights", module=path.name)
                for key, tensor in _table(module, f"_{table}"):
                    exact = path.attribute(key, type(module)).exact
                    weights.append((tensor, shared._replace(exact=exact)))
            for key, child in _table(module, "_modules"):
                pending.append((child, path.attribute(key, type(module))))
    return weights
