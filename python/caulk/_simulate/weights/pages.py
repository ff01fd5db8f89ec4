"""Finds and makes zeros in the host's memory without touching it, since only that costs a page."""

import ctypes
import errno
import mmap
import os
import re
import weakref
from collections.abc import Iterator

import torch

_PAGE = mmap.PAGESIZE
# /proc/self/pagemap has a word for each page. Its top two bits say: in memory, or swapped out.
_ENTRY_BYTES = 8
_TOUCHED = re.compile(rb"[\x40-\xff]+")
# Python names it only from 3.13 on.
_MAP_NORESERVE = 0x4000
# Real data shows within the first block that is compared.
_ZEROS = bytes(1 << 16)

_libc = ctypes.CDLL(None)
_libc.madvise.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)

# The holes of each sparse file that is mapped, all by address.
_holes: dict[int, list[range]] = {}


def map_unreserved(file: str, size: int) -> torch.UntypedStorage:
    """As PyTorch maps a file privately, but then Linux allows more than the host's memory."""
    with open(file, "rb") as stream:
        mapping = mmap.mmap(stream.fileno(), size, flags=mmap.MAP_PRIVATE | _MAP_NORESERVE)
    return torch.frombuffer(mapping, dtype=torch.uint8).untyped_storage()


def note_holes(mapped: torch.UntypedStorage, file: str) -> int:
    """Returns how many bytes of the mapping are holes."""
    start = mapped.data_ptr()
    with open(file, "rb", buffering=0) as stream:
        offsets = _holes_in(stream.fileno(), mapped.nbytes())
        holes = [range(start + each.start, start + each.stop) for each in offsets]
    if holes:
        _holes[start] = holes
        weakref.finalize(mapped, _holes.pop, start, None)
    return sum(map(len, holes))


def _holes_in(file: int, size: int) -> Iterator[range]:
    data = 0
    while data < size and (hole := os.lseek(file, data, os.SEEK_HOLE)) < size:
        try:
            data = min(size, os.lseek(file, hole, os.SEEK_DATA))
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            data = size
        yield range(hole, data)


def is_blank(tensor: torch.Tensor) -> bool:
    """Whether all its bytes are known to be zeros. Only pages that are in use anyway are read."""
    span = _span_of(tensor)
    inner = _whole_pages_in(span)
    if not (inner and (_is_on_heap(tensor) or _is_in_hole(inner))):
        return False
    edges = (range(span.start, inner.start), range(inner.stop, span.stop))
    try:
        return all(map(_reads_as_zeros, edges)) and all(map(_reads_as_zeros, _touched_in(inner)))
    except OSError:
        # A sandbox may have no map of the pages.
        return False


def make_blank(tensor: torch.Tensor) -> bool:
    """Sets it to zeros and gives its pages back, or else leaves it alone and returns False."""
    span = _span_of(tensor)
    inner = _whole_pages_in(span)
    if not (inner and _is_dense(tensor) and _is_on_heap(tensor)):
        return is_blank(tensor)
    if _libc.madvise(inner.start, len(inner), mmap.MADV_DONTNEED) != 0:
        return False
    ctypes.memset(span.start, 0, inner.start - span.start)
    ctypes.memset(inner.stop, 0, span.stop - inner.stop)
    return True


def _span_of(tensor: torch.Tensor) -> range:
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    size = (last + 1) * tensor.element_size() if tensor.numel() else 0
    return range(tensor.data_ptr(), tensor.data_ptr() + size)


def _whole_pages_in(span: range) -> range:
    return range(span.start + -span.start % _PAGE, span.stop - span.stop % _PAGE)


def _is_dense(tensor: torch.Tensor) -> bool:
    """Whether every byte of its span is its own."""
    expected = 1
    for step, size in sorted(zip(tensor.stride(), tensor.shape, strict=True)):
        if size > 1 and step != expected:
            return False
        expected *= size
    return True


def _is_on_heap(tensor: torch.Tensor) -> bool:
    """There an untouched page is zeros. PyTorch cannot resize what a file or NumPy owns."""
    storage = tensor.untyped_storage()
    return bool(storage.resizable() and not storage.is_shared())


def _is_in_hole(pages: range) -> bool:
    holes = (each for of_file in list(_holes.values()) for each in of_file)
    return any(each.start <= pages.start and pages.stop <= each.stop for each in holes)


def _touched_in(pages: range) -> Iterator[range]:
    count = len(pages) // _PAGE
    with open("/proc/self/pagemap", "rb", buffering=0) as pagemap:
        entries = os.pread(
            pagemap.fileno(), count * _ENTRY_BYTES, pages.start // _PAGE * _ENTRY_BYTES
        )
    if len(entries) < count * _ENTRY_BYTES:
        raise OSError(errno.EIO, "short read of the map of pages")
    for run in _TOUCHED.finditer(entries[_ENTRY_BYTES - 1 :: _ENTRY_BYTES]):
        yield pages[run.start() * _PAGE : run.end() * _PAGE]


def _reads_as_zeros(span: range) -> bool:
    starts = span[:: len(_ZEROS)]
    blocks = (ctypes.string_at(each, min(len(_ZEROS), span.stop - each)) for each in starts)
    return all(map(_ZEROS.startswith, blocks))
