"""Marks every snapshot as simulated, the program's own too."""

import functools
import os
from typing import Any

import torch

_HERE = os.path.dirname(__file__) + os.sep


def mark_snapshots(card: str) -> None:
    take = torch.cuda.memory._snapshot

    @functools.wraps(take)
    def take_and_mark(*arguments: Any, **options: Any) -> Any:
        snapshot = take(*arguments, **options)
        _drop_own_frames(snapshot)
        return snapshot | {"simulated_card": card}

    torch.cuda.memory._snapshot = take_and_mark


def _drop_own_frames(snapshot: dict[str, Any]) -> None:
    """So that each stack is what it would be on a GPU."""
    segments = snapshot["segments"]
    blocks = [block for segment in segments for block in segment["blocks"]]
    events = [event for history in snapshot["device_traces"] for event in history]
    # Most events share their frames, and those must stay shared or the file grows tenfold.
    stacks = {
        id(stack): stack for each in segments + blocks + events if (stack := each.get("frames"))
    }
    for stack in stacks.values():
        stack[:] = [frame for frame in stack if not frame["filename"].startswith(_HERE)]
