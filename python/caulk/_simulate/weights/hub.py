"""Takes the place of the one function through which huggingface_hub downloads any file."""

import inspect
import io
import json
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from ..._base.library import say_once
from ..effects.patching import Function, wrap
from ..tensor_files import LENGTH_BYTES
from .notes import note_hollow

_DOWNLOADS = "huggingface_hub.file_download"
# A file of this size comes in about a second, and may be an embedding or other data.
_MOST_FETCHED_WHOLE = 16 << 20
# A download of this size is long enough to need its reason.
_LEAST_TOLD = 1 << 30
# Most headers are shorter, and so take one request.
_FIRST_BYTES = 1 << 16
# The format's own limit.
_LONGEST_HEADER = 100_000_000
# Tensors that may steer the program are fetched. Indices and masks are, as far as their values are
# tracked. Narrower integers are quantized weights if large, and else say how those are packed.
_MOST_FETCHED = {
    **dict.fromkeys(("I64", "BOOL"), 64 << 20),
    **dict.fromkeys(("I32", "U32", "I16", "U16", "I8", "U8"), 128 << 10),
}
# Of floating tensors only scales, temperatures and the like.
_MOST_FLOATING_BYTES = 64
# So many bytes between two tensors cost less than another request.
_BRIDGED_GAP = 1 << 16
# As many as huggingface_hub makes for a snapshot.
_REQUESTS_AT_ONCE = 8

# The model that this thread is downloading from. A data set's files are data, and have none.
_model: ContextVar[str | None] = ContextVar("model", default=None)


class _CannotHollowError(Exception):
    pass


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
                pieces = _pieces_of(_ranges_of(asked["url_to_download"], asked["headers"]), size)
            except _CannotHollowError as reason:
                if size >= _LEAST_TOLD:
                    say_once(f"downloading files of {model} in full, since {reason}")
            else:
                note_hollow(self._folder, model, path)
                _write_sparsely(path, size, pieces)
                return
        original(*arguments, **options)

    def _require_hollowable(self, name: str, path: Path) -> None:
        if not name.endswith(".safetensors"):
            raise _CannotHollowError("only safetensors files can be left hollow")
        # The shadow renames no file of its own to a real place, nor between disk and memory.
        shadowed = (self._folder.parent, Path("/dev/shm"))
        if not any(_can_rename(each, path.parent) for each in shadowed):
            raise _CannotHollowError("they go to the output folder, which is really written")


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
            raise _CannotHollowError("the server does not answer requests for a range")
        return super().write(chunk)


def _ranges_of(url: str, headers: dict[str, str]) -> Callable[[int, int], bytes]:
    """By the library's own client, with its proxies and retries. Xet's files have a URL too."""
    library = sys.modules[_DOWNLOADS]
    no_bar = sys.modules["huggingface_hub.utils"].tqdm(disable=True)

    def fetch(start: int, end: int) -> bytes:
        content, wanted = _Range(end - start), headers | {"Range": f"bytes={start}-{end - 1}"}
        library.http_get(url, content, headers=wanted, expected_size=end - start, _tqdm_bar=no_bar)
        return content.getvalue()

    return fetch


def _pieces_of(fetch: Callable[[int, int], bytes], size: int) -> dict[int, bytes]:
    """The header and the steering tensors, by their offsets in the file."""
    head = fetch(0, _FIRST_BYTES)
    data = LENGTH_BYTES + int.from_bytes(head[:LENGTH_BYTES], "little")
    try:
        if data > min(size, _LONGEST_HEADER):
            raise ValueError
        head = head[:data] if data <= len(head) else head + fetch(len(head), data)
        spans = list(_steering_spans(json.loads(head[LENGTH_BYTES:]), size - data))
    except (AttributeError, KeyError, TypeError, ValueError):
        raise _CannotHollowError("a header is not in the safetensors format") from None
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        tensors = pool.map(lambda span: fetch(data + span[0], data + span[1]), spans)
        return {0: head} | {data + span[0]: each for span, each in zip(spans, tensors, strict=True)}


def _steering_spans(header: dict[str, Any], data_size: int) -> Iterator[tuple[int, int]]:
    tensors = (each for name, each in header.items() if name != "__metadata__")
    span: tuple[int, int] | None = None
    for (start, end), dtype in sorted((each["data_offsets"], each["dtype"]) for each in tensors):
        if not 0 <= start <= end <= data_size:
            raise ValueError
        if not 0 < end - start <= _MOST_FETCHED.get(dtype, _MOST_FLOATING_BYTES):
            continue
        if span is not None and start - span[1] > _BRIDGED_GAP:
            yield span
            span = None
        span = (start if span is None else span[0], end)
    if span is not None:
        yield span


def _write_sparsely(path: Path, size: int, pieces: dict[int, bytes]) -> None:
    partial = path.with_name(f"{path.name}.{os.getpid()}.partial")
    with partial.open("wb") as file:
        file.truncate(size)
        for offset, piece in pieces.items():
            file.seek(offset)
            file.write(piece)
    partial.replace(path)
