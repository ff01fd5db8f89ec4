"""Moves what a run downloaded from the shadow to the real download caches, for the next run.

Only a file whose hash proves it to be the download goes there, and none replaces a real one. Of
a model with hollow weights only the blobs do, or a real run would take its snapshot for whole.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from .._base.library import say
from .effects.patching import Function, wrap
from .shadow import Change
from .weights import hollow_files

# Hugging Face's cache names each file after its SHA-256, or its Git object's SHA-1.
_HUB_FILE = re.compile(r"(.*/(?:models|datasets)--[^/]+)/(blobs|snapshots|refs)/.+")
# What huggingface_hub keeps beside the repositories.
_HUB_HOUSEKEEPING = (".locks", "blobs", "CACHEDIR.TAG")
_COMMIT = re.compile(r"[0-9a-f]{40}")
_BYTES_PER_READ = 1 << 20


def _digest(file: Path, algorithm: str, header: bytes = b"") -> str:
    digest = hashlib.new(algorithm, header)
    with file.open("rb") as stream:
        while block := stream.read(_BYTES_PER_READ):
            digest.update(block)
    return digest.hexdigest()


def _receipt_for(path: Path, folder: Path) -> Path:
    return folder / f"{hashlib.sha256(bytes(path)).hexdigest()}.download"


def note_torch_downloads(folder: Path) -> None:
    """In the program. PyTorch's cache has no hashes of its own."""

    def download(original: Function, /, url: str, dst: str, *rest: Any, **options: Any) -> None:
        import torch

        original(url, dst, *rest, **options)
        path = Path(dst).expanduser().resolve()
        if path.is_relative_to(Path(torch.hub.get_dir()).resolve()):
            _receipt_for(path, folder).write_text(_digest(path, "sha256"))

    wrap("torch.hub:download_url_to_file", download)


def keep_downloads(changes: Sequence[Change], store: Path, folder: Path) -> list[Change]:
    """In the launcher, after the run. Returns the changes that are not about downloads."""
    hollow = hollow_files(folder)
    # A backing outside the store is a real file that the program has renamed, and must not move.
    written = (each for each in changes if each.backing.parent == store.resolve())
    made = {each.path: each.backing for each in written if each.kind == "made"}
    try:
        for path, backing in made.items():
            receipt = _receipt_for(path, folder)
            if receipt.exists() and receipt.read_text() == _digest(backing, "sha256"):
                _move_in(backing, path)
        _keep_hub_files(made, hollow)
    except OSError as error:
        say(f"could not keep a download for the next run: {error}")
    repositories = _repositories_of(made)
    housekeeping = {each.parent / name for each in repositories for name in _HUB_HOUSEKEEPING}
    untold = hollow | repositories | housekeeping
    return [
        each
        for each in changes
        if each.path not in hollow
        and not (each.kind == "made" and (os.path.lexists(each.path) or _is_in(each.path, untold)))
    ]


def _is_in(path: Path, places: set[Path]) -> bool:
    return not places.isdisjoint((path, *path.parents))


def _repositories_of(paths: Iterable[Path]) -> set[Path]:
    return {Path(match[1]) for path in paths if (match := _HUB_FILE.fullmatch(str(path)))}


def _keep_hub_files(made: dict[Path, Path], hollow: set[Path]) -> None:
    incomplete = _repositories_of(hollow)
    # Each kind of file in the Hub's cache refers to the kind before it.
    for kind, keep in (("blobs", _keep_blob), ("snapshots", _keep_link), ("refs", _keep_ref)):
        for path in made:
            match = _HUB_FILE.fullmatch(str(path))
            # A hollow file would fail its hash too, but only after minutes.
            if match is None or match[2] != kind or path in hollow:
                continue
            if kind == "blobs" or Path(match[1]) not in incomplete:
                keep(path, made, Path(match[1]))
    # Without this folder, huggingface_hub calls a repository corrupted.
    for repository in filter(Path.is_dir, incomplete):
        (repository / "snapshots").mkdir(exist_ok=True)


def _target_of(link: Path, backing: Path) -> Path:
    return Path(os.path.normpath(link.parent / backing.readlink()))


def _keep_blob(path: Path, made: dict[Path, Path], _: Path) -> None:
    file: Path | None = made[path]
    # Repositories may share one copy of a file.
    if made[path].is_symlink():
        file = made.get(_target_of(path, made[path]))
    if file is None or file.is_symlink() or not file.is_file():
        return
    if _COMMIT.fullmatch(path.name):
        digest = _digest(file, "sha1", b"blob %d\0" % file.stat().st_size)
    else:
        digest = _digest(file, "sha256")
    if digest == path.name:
        _move_in(file, path)


def _keep_link(path: Path, made: dict[Path, Path], repository: Path) -> None:
    if made[path].is_symlink():
        blob = _target_of(path, made[path])
        if blob.parent == repository / "blobs" and blob.exists():
            _move_in(made[path], path)


def _keep_ref(path: Path, made: dict[Path, Path], repository: Path) -> None:
    commit = made[path].read_text(errors="replace") if made[path].is_file() else ""
    if _COMMIT.fullmatch(commit) and (repository / "snapshots" / commit).is_dir():
        _move_in(made[path], path)


def _move_in(backing: Path, path: Path) -> None:
    if os.path.lexists(path):
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        shutil.move(backing, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
