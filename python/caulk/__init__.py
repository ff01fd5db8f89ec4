"""Caulk, a CUDA caching allocator that puts fragmented memory back to use.

Call `caulk.install()` before PyTorch first uses CUDA. docs/pytorch.md is the guide.
"""

from ._allocator.hooks import library_path, pluggable_allocator
from ._allocator.install import enable_peer_access, install, registered_memory
from ._allocator.overflow import OverflowStats, overflow_stats
from ._base.library import CaulkError
from ._holders import Holder, Holders, SourceLine, holders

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
