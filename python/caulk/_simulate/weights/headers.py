"""Picks the few pieces of a file of weights that a simulation needs, and reads only those."""

import io
import json
import pickle
import struct
import zipfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from ..tensor_files import LENGTH_BYTES

# Gives the bytes at these offsets of the file.
Fetch = Callable[[range], bytes]
# Bytes by their offset.
Pieces = dict[int, bytes]

# Most headers are shorter, and so take one request.
_FIRST_BYTES = 1 << 16
# The limit of the safetensors format.
_LONGEST_HEADER = 100_000_000
# Tensors that may steer the program are fetched. Indices and masks are, as far as their values are
# tracked. Narrower integers are quantized weights if large, and else say how those are packed.
_MOST_FETCHED = {
    **dict.fromkeys(("I64", "BOOL", "LongStorage", "BoolStorage"), 64 << 20),
    **dict.fromkeys(("I32", "U32", "I16", "U16", "I8", "U8"), 128 << 10),
    **dict.fromkeys(("IntStorage", "ShortStorage", "CharStorage", "ByteStorage"), 128 << 10),
}
# Of floating tensors only scales, temperatures and the like.
_MOST_FLOATING_BYTES = 64
# So many bytes between two tensors cost less than another request.
_BRIDGED_GAP = 1 << 16
# As many as huggingface_hub makes for a snapshot.
_REQUESTS_AT_ONCE = 8
_ZIP_MAGIC = b"PK\x03\x04"
# What comes before a record's name. Its reader takes all but two lengths from the directory.
_ZIP_HEADER = struct.Struct("<4s22xHH")
# PyTorch's, so that it can map a record as a tensor.
_ZIP_ALIGNMENT = 64
# How the parsers below refuse a file.
_MALFORMED = (AttributeError, EOFError, LookupError, TypeError, ValueError)


class CannotHollowError(Exception):
    """Its text is the reason."""


def pieces_of(fetch: Fetch, size: int) -> Pieces:
    head = fetch(range(min(size, _FIRST_BYTES)))
    try:
        if head.startswith(_ZIP_MAGIC):
            return _pieces_of_archive(fetch, size)
        return _pieces_of_safetensors(fetch, size, head)
    except (*_MALFORMED, pickle.UnpicklingError, zipfile.BadZipFile):
        raise CannotHollowError(
            "they are neither safetensors nor what torch.save has written since PyTorch 1.6"
        ) from None


def _may_steer(dtype: str, size: int) -> bool:
    return size <= _MOST_FETCHED.get(dtype, _MOST_FLOATING_BYTES)


def _fetch_all(fetch: Fetch, spans: Iterable[range]) -> Pieces:
    joined: list[range] = []
    for span in sorted(filter(None, spans), key=lambda each: each.start):
        if joined and span.start - joined[-1].stop <= _BRIDGED_GAP:
            joined[-1] = range(joined[-1].start, max(joined[-1].stop, span.stop))
        else:
            joined.append(span)
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return dict(zip((each.start for each in joined), pool.map(fetch, joined), strict=True))


def _pieces_of_safetensors(fetch: Fetch, size: int, head: bytes) -> Pieces:
    data = LENGTH_BYTES + int.from_bytes(head[:LENGTH_BYTES], "little")
    if data > min(size, _LONGEST_HEADER):
        raise ValueError
    head = head[:data] if data <= len(head) else head + fetch(range(len(head), data))
    tensors = json.loads(head[LENGTH_BYTES:])
    tensors.pop("__metadata__", None)
    spans = []
    for each in tensors.values():
        start, end = each["data_offsets"]
        if not 0 <= start <= end <= size - data:
            raise ValueError
        if _may_steer(each["dtype"], end - start):
            spans.append(range(data + start, data + end))
    return {0: head} | _fetch_all(fetch, spans)


def _pieces_of_archive(fetch: Fetch, size: int) -> Pieces:
    """Of `torch.save`: a zip of one pickle, and of a record for each storage that it names."""
    with zipfile.ZipFile(io.BufferedReader(_RemoteFile(fetch, size), _FIRST_BYTES)) as archive:
        records = sorted(archive.infolist(), key=lambda each: each.header_offset)
        root = records[0].filename.partition("/")[0]
        types = dict(_storages_in(archive.read(f"{root}/data.pkl"), f"{root}/data/"))
        ends = [*(each.header_offset for each in records[1:]), archive.start_dir]
        spans, made_up = [range(archive.start_dir, size)], {}
    for record, end in zip(records, ends, strict=True):
        is_weight = record.filename in types and record.compress_type == zipfile.ZIP_STORED
        if is_weight and not _may_steer(types[record.filename], record.file_size):
            made_up[record.header_offset] = _header_of(record)
        else:
            spans.append(range(record.header_offset, end))
    # A true piece that covers a header which was made up comes later, and is written over it.
    return made_up | _fetch_all(fetch, spans)


def _header_of(record: zipfile.ZipInfo) -> bytes:
    """The true one would take a request for each tensor."""
    name = record.filename.encode()
    padding = -(record.header_offset + _ZIP_HEADER.size + len(name)) % _ZIP_ALIGNMENT
    return _ZIP_HEADER.pack(_ZIP_MAGIC, len(name), padding) + name


def _storages_in(pickled: bytes, folder: str) -> Iterator[tuple[str, str]]:
    """Each one's record and type. Nothing that the pickle names is imported or run."""
    storages = []

    class Reader(pickle.Unpickler):
        def find_class(self, _module: str, name: str, /) -> type:
            return type(name, (_Anything,), {})

        def persistent_load(self, storage: Any, /) -> None:
            storages.append(storage)

    Reader(io.BytesIO(pickled)).load()
    return ((f"{folder}{key}", kind.__name__) for _, kind, key, *_ in storages)


class _Anything:
    def _ignore(self, *_: object, **__: object) -> None:
        pass

    __init__ = __call__ = __setitem__ = __setstate__ = append = extend = _ignore


class _RemoteFile(io.RawIOBase):
    def __init__(self, fetch: Fetch, size: int) -> None:
        self._fetch = fetch
        self._size = size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET, /) -> int:
        origins = {io.SEEK_SET: 0, io.SEEK_CUR: self._position, io.SEEK_END: self._size}
        self._position = origins[whence] + offset
        return self._position

    def readinto(self, buffer: Any, /) -> int:
        span = range(self._position, min(self._size, self._position + len(buffer)))
        buffer[: len(span)] = self._fetch(span) if span else b""
        self._position += len(span)
        return len(span)
