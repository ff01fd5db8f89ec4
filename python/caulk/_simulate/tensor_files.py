"""Saves safetensors one tensor at a time. The library first copies them all to the host, whose
memory may be much smaller than the simulated card's.
"""

import ctypes
import importlib
import json
import os
import sys
from pathlib import Path
from typing import Any

from .effects.patching import Function, wrap

# The safetensors format begins with the header's length in as many bytes, and aligns data to them.
LENGTH_BYTES = 8


def _are_plain(tensors: Any, types: dict[Any, str]) -> bool:
    """Whether safetensors would save them as they are. If not, it is left to say what is wrong."""
    torch, library = sys.modules["torch"], sys.modules["safetensors.torch"]
    return (
        isinstance(tensors, dict)
        and all(
            type(tensor) in (torch.Tensor, torch.nn.Parameter)
            and tensor.layout == torch.strided
            and not tensor.is_meta
            and tensor.is_contiguous()
            and tensor.dtype in types
            for tensor in tensors.values()
        )
        and hasattr(library, "_find_shared_tensors")
        and all(len(names) < 2 for names in library._find_shared_tensors(tensors))
    )


def _header(tensors: dict[str, Any], types: dict[Any, str], metadata: Any) -> bytes:
    entries = {} if metadata is None else {"__metadata__": metadata}
    end = 0
    for name, tensor in tensors.items():
        start, end = end, end + tensor.nbytes
        entries[name] = {
            "dtype": types[tensor.dtype],
            "shape": list(tensor.shape),
            "data_offsets": [start, end],
        }
    text = json.dumps(entries).encode()
    text += b" " * (-len(text) % LENGTH_BYTES)
    return len(text).to_bytes(LENGTH_BYTES, "little") + text


def _names_of_types() -> dict[Any, str]:
    types = getattr(importlib.import_module("safetensors.torch"), "_TYPES", {})
    return {dtype: name for name, dtype in types.items()}


def write_tensors(path: str | Path, tensors: dict[str, Any], metadata: Any) -> None:
    """A tensor on the meta device becomes a hole in the file."""
    # With the widest elements first, every tensor is aligned.
    tensors = dict(sorted(tensors.items(), key=lambda item: -item[1].element_size()))
    with open(path, "wb") as file:
        file.write(_header(tensors, _names_of_types(), metadata))
        for tensor in tensors.values():
            if tensor.is_meta:
                file.seek(tensor.nbytes, os.SEEK_CUR)
            elif tensor.nbytes:
                on_host = tensor.detach().cpu().contiguous()
                file.write((ctypes.c_ubyte * tensor.nbytes).from_address(on_host.data_ptr()))
        file.truncate()


def _save(save_file: Function, /, tensors: Any, filename: Any, metadata: Any = None) -> None:
    if not _are_plain(tensors, _names_of_types()):
        save_file(tensors, filename, metadata)
        return
    # A new file, since tensors that were loaded from the old one may still be mapped to it.
    partial = f"{os.fsdecode(filename)}.{os.getpid()}.partial"
    write_tensors(partial, tensors, metadata)
    os.replace(partial, filename)


def save_one_by_one() -> None:
    wrap("safetensors.torch:save_file", _save)
