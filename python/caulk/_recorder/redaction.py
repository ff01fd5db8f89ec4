"""Takes the program's own texts out of PyTorch's part of a snapshot."""

import functools
import itertools
from collections.abc import Iterator
from typing import Any

from .._privacy import is_pytorchs_annotation, public_annotation
from .snapshot import Snapshot


def shown(text: str, keeps_names: bool) -> str:
    return public_annotation(text) if keeps_names or is_pytorchs_annotation(text) else ""


def redact(snapshot: Snapshot, keeps_names: bool) -> None:
    # Few of a history's texts differ.
    show = functools.cache(lambda text: shown(text, keeps_names))
    snapshot["external_annotations"] = [
        each | {"name": name}
        for each in snapshot.get("external_annotations", ())
        if (name := show(each.get("name", "")))
    ]
    for record in _records(snapshot):
        if metadata := record.get("user_metadata"):
            record["user_metadata"] = show(metadata)
        # Anomaly detection puts lines of source there.
        record.pop("forward_frames", None)


def _records(snapshot: Snapshot) -> Iterator[dict[str, Any]]:
    for segment in (*snapshot["segments"], *snapshot.get("host_segments", ())):
        yield segment
        yield from segment["blocks"]
    yield from itertools.chain(*snapshot["device_traces"], snapshot.get("host_traces", ()))
