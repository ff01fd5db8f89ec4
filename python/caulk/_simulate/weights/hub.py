"""Takes the place of the one function through which huggingface_hub downloads any file."""

import inspect
import io
import os
import sys
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from ..._base.library import say_once
from ..effects.patching import Function, wrap
from .headers import CannotHollowError, Fetch, Pieces, pieces_of
from .notes import note_hollow

_DOWNLOADS = "huggingface_hub.file_download"
# A file of this size comes in about a second, and may be an embedding or other data.
_MOST_FETCHED_WHOLE = 16 << 20
# A download of this size is long enough to need its reason.
_LEAST_TOLD = 1 << 30
# Other files may be zips too, or be read by what does not expect holes.
_SUFFIXES = (".safetensors", ".bin", ".ckpt", ".pt", ".pth")

# The model that this thread is downloading from. A data set's files are data, and have none.
_model: ContextVar[str | None] = ContextVar("model", default=None)


class HubFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def watch(self) -> None:
        for place in ("cache_dir", "local_dir"):
            wrap(f"{_DOWNLOADS}:_hf_hub_download_to_{place}", _with_model_known)
        wrap(f"{_DOWNLOADS}:_download_to_tmp_and_move", self._download)

    def _download(self, original: Function, /, *arguments: Any, **options: Any) -> None:
        asked = inspect.signature(original).bind(*arguments, **options).arguments
        model, path, size = _model.get(), asked["destination_path"], asked["expected_size"] or 0
        is_there = path.exists() and not asked["force_download"]
        if model is not None and size > _MOST_FETCHED_WHOLE and not is_there:
            try:
                self._require_hollowable(asked["filename"], path)
                pieces = pieces_of(_ranges_of(asked["url_to_download"], asked["headers"]), size)
            except CannotHollowError as reason:
                if size >= _LEAST_TOLD:
                    say_once(f"downloading files of {model} in full, since {reason}")
            else:
                note_hollow(self._folder, model, path)
                _write_sparsely(path, size, pieces)
                return
        original(*arguments, **options)

    def _require_hollowable(self, name: str, path: Path) -> None:
        if not name.endswith(_SUFFIXES):
            raise CannotHollowError("only safetensors and PyTorch's own files can be left hollow")
        # The shadow renames no file of its own to a real place, nor between disk and memory.
        shadowed = (self._folder.parent, Path("/dev/shm"))
        if not any(_can_rename(each, path.parent) for each in shadowed):
            raise CannotHollowError("they go to the output folder, which is really written")


def _can_rename(source: Path, target: Path) -> bool:
    name = f"caulk-{os.urandom(8).hex()}"
    try:
        (source / name).touch()
        (source / name).rename(target / name).unlink()
    except OSError:
        (source / name).unlink(missing_ok=True)
        return False
    return True


def _with_model_known(original: Function, /, **options: Any) -> Any:
    outer = _model.set(options["repo_id"] if options["repo_type"] == "model" else None)
    try:
        return original(**options)
    finally:
        _model.reset(outer)


class _Range(io.BytesIO):
    """Ends the download if the server answers with the whole file."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self._size = size

    def write(self, chunk: Any, /) -> int:
        if self.tell() + len(chunk) > self._size:
            raise CannotHollowError("the server does not answer requests for a range")
        return super().write(chunk)


def _ranges_of(url: str, headers: dict[str, str]) -> Fetch:
    """By the library's own client, with its proxies and retries. Xet's files have a URL too."""
    http_get = sys.modules[_DOWNLOADS].http_get
    no_bar = sys.modules["huggingface_hub.utils"].tqdm(disable=True)

    def fetch(span: range) -> bytes:
        content, wanted = _Range(len(span)), headers | {"Range": f"bytes={span[0]}-{span[-1]}"}
        http_get(url, content, headers=wanted, expected_size=len(span), _tqdm_bar=no_bar)
        return content.getvalue()

    return fetch


def _write_sparsely(path: Path, size: int, pieces: Pieces) -> None:
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    with partial.open("wb") as file:
        file.truncate(size)
        for offset, piece in pieces.items():
            file.seek(offset)
            file.write(piece)
    partial.replace(path)
