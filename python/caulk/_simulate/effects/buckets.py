"""Drops what the program would change in remote storage, through fsspec."""

import functools
import os
from typing import Any

from .patching import Function, wrap

_REMOTE_PROTOCOLS = frozenset(
    [
        "abfs",
        "adl",
        "dbfs",
        "ftp",
        "gcs",
        "hdfs",
        "hf",
        "oci",
        "oss",
        "s3",
        "sftp",
        "smb",
        "webhdfs",
    ]
)
_CHANGES = [
    "copy",
    "cp_file",
    "makedirs",
    "mkdir",
    "mv",
    "pipe",
    "pipe_file",
    "put",
    "put_file",
    "rm",
    "rm_file",
    "rmdir",
]


def _open(original: Function, path: Any, mode: str = "rb", *rest: Any, **options: Any) -> Any:
    if set(mode).isdisjoint("wax+"):
        return original(path, mode, *rest, **options)
    return open(os.devnull, "wb" if "b" in mode else "w")


def _make_file_system(make: Function, /, *arguments: Any, **options: Any) -> Any:
    # Each instance gets its own methods when it is made, so changing the class would not do.
    system = make(*arguments, **options)
    protocols = [system.protocol] if isinstance(system.protocol, str) else system.protocol
    # fsspec hands out the same instance again.
    if _REMOTE_PROTOCOLS.intersection(protocols) and not isinstance(system.open, functools.partial):
        for name in _CHANGES:
            setattr(system, name, lambda *_, **__: None)
        system.open = functools.partial(_open, system.open)
    return system


def stop_uploads() -> None:
    wrap("fsspec.spec:_Cached.__call__", _make_file_system)
