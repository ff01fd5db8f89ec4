"""Caulk, a CUDA caching allocator that puts fragmented memory back to use.

Call `caulk.install()` before PyTorch first uses CUDA. docs/pytorch.md is the guide.
"""

from ._holders import Holder, Holders, SourceLine, holders
from ._hooks import library_path, pluggable_allocator
from ._install import enable_peer_access, install, registered_memory
from ._library import CaulkError
from ._overflow import OverflowStats, overflow_stats

__all__ = [
    "CaulkError",
    "Holder",
    "Holders",
    "OverflowStats",
    "SourceLine",
    "enable_peer_access",
    "holders",
    "install",
    "library_path",
    "overflow_stats",
    "pluggable_allocator",
    "registered_memory",
]
