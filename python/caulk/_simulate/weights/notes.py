"""What was hollow, as the program tells the launcher through the run's shared folder."""

import json
import os
from pathlib import Path


def note_hollow(folder: Path, model: str, path: Path) -> None:
    """Before anything is at `path`, so that nothing hollow goes unnoted if the program dies."""
    partial = folder / f"{os.urandom(8).hex()}.partial"
    partial.write_text(json.dumps({"model": model, "path": str(path.parent.resolve() / path.name)}))
    partial.replace(partial.with_suffix(".hollow"))


def _read(folder: Path, key: str) -> set[str]:
    return {json.loads(note.read_text())[key] for note in folder.glob("*.hollow")}


def hollow_models(folder: Path) -> list[str]:
    """The names of the Hub's models, and of the folders, whose weights were hollow."""
    return sorted(name if name.isprintable() else ascii(name) for name in _read(folder, "model"))


def hollow_files(folder: Path) -> set[Path]:
    """Where the program saw them. A folder stands for all that is in it."""
    return set(map(Path, _read(folder, "path")))
