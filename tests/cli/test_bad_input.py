"""Each refusal is one line with the file, the place and the cause, and comes within caps."""

import collections
import gzip
import io
import json
import pickle
import resource
import zipfile

import pytest
from conftest import GIB, caulk
from test_formats import JSON, PICKLE, page, zstd
from test_snapshot import event, segment


def history(*events):
    return pickle.dumps({"segments": [], "device_traces": [list(events)]})


def archive():
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as file:
        file.writestr("archive/data.pkl", "")
    return content.getvalue()


def bomb(start, piece):
    return gzip.compress(start) + gzip.compress(piece * ((1 << 24) // len(piece))) * 200


def nested(depth):
    lists = []
    for _ in range(depth):
        lists = [lists, lists]
    return pickle.dumps({"segments": lists})


ALLOC, FREE = event("alloc", 0, 5), event("free_completed", 0, 5)
CASES = {
    "the file is empty": lambda: gzip.compress(b""),
    "Git LFS pointer": lambda: b"version https://git-lfs.github.com/spec/v1\noid sha256:0\n",
    "model checkpoint or": archive,
    "a model checkpoint": lambda: b'\x10\0\0\0\0\0\0\0{"weight":{}}   ',
    "names a global or asks to run Python code (at byte": lambda: pickle.dumps(
        collections.OrderedDict()
    ),
    "zstd data is cut short at byte": lambda: zstd(PICKLE)[:-5],
    "gzip data is damaged at byte": lambda: gzip.compress(PICKLE)[:-8] + bytes(8),
    "the pickle is cut short after": lambda: page(PICKLE)[:500],
    "JSON is cut short after 200 bytes": lambda: JSON[:200].encode(),
    "JSON is damaged at byte": lambda: JSON.replace(":", "=").encode(),
    "no snapshot inside": lambda: b"<html>404</html>",
    "profile_memory=True": lambda: json.dumps({"traceEvents": [{"ph": "X"}]}).encode(),
    "event 1 of device 0: it allocates 0x7f0000000000, which is live": lambda: history(
        ALLOC, dict(ALLOC), FREE
    ),
    "event 2 of device 0: it frees 0x7f0000000000, which is not live": lambda: history(
        ALLOC, FREE, dict(FREE)
    ),
    "it frees 7 bytes of a block of": lambda: history(ALLOC, FREE | {"size": 7}),
    "reaches outside the segment": lambda: pickle.dumps([segment(0, 5) | {"total_size": 512}]),
    "JSON nests over 100 deep": lambda: b'{"segments":' + b"[" * 100_000,
    "pickle nests over 100 deep": lambda: b"\x80\x04" + b"(" * 100_000,
    "segment 0 is not a dict": lambda: nested(60),
    "a value of over 16 MiB": lambda: b"\x80\x04\x8d" + b"\xff" * 8,
    "repeats the same records": lambda: pickle.dumps(
        {"segments": [], "device_traces": [[ALLOC, FREE] * 5000] * 4000}
    ),
    "describe far more data": lambda: bomb(b"\x80\x04", b"]"),
    "far more data than": lambda: bomb(b"\x80\x04N", b"\x94"),
    "than a real recording": lambda: bomb(b"caulk-trace 1\n", b"alloc a 1\nfree a\n"),
    "expands over 200 times": lambda: bomb(b"\x80\x04", b"N0"),
    "over 2 TiB are live on one device": lambda: b"caulk-trace 1\nalloc a 2TiB\nalloc b 1\n",
    "a string of over 16 MiB": lambda: b'{"a":"' + b"x" * (17 << 20) + b'"}',
    "a line is over 16 MiB": lambda: bomb(b"caulk-trace 1\n", b" "),
}


def cap():
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
    resource.setrlimit(resource.RLIMIT_DATA, (2 * GIB, 2 * GIB))


@pytest.mark.parametrize("words", CASES)
def test_a_refusal(write, words, is_sanitized):
    path = write(CASES[words]())
    run = caulk("diagnose", path, preexec_fn=None if is_sanitized else cap)
    assert (run.returncode, run.stdout, run.stderr.count("\n")) == (2, "", 1)
    assert run.stderr.startswith(f"caulk: {path}: ") and words in run.stderr
