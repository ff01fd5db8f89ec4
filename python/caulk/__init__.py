"""Caulk, a CUDA caching allocator that puts fragmented memory back to use.

Call `caulk.install()` before PyTorch first uses CUDA. docs/pytorch.md is the guide.
"""

from ._hooks import pluggable_allocator
from ._install import enable_peer_access, install, registered_memory
from ._library import CaulkError, library_path

__all__ = [
    "CaulkError",
    "enable_peer_access",
    "install",
    "library_path",
    "pluggable_allocator",
    "registered_memory",
]
