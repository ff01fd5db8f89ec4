"""Points NVIDIA's bindings for Python, through which CuPy works, at the simulated runtime.

They hold a static copy of the real runtime, whose place no preloaded library can take. But other
modules reach its functions through Cython's table of capsules.
"""

import ctypes
import sys
from types import ModuleType

from .._base.imports import after_import

# The simulated runtime's structures are laid out as in this version.
_CUDA_VERSION = "13."

_point = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.c_void_p)(
    ("PyCapsule_SetPointer", ctypes.pythonapi)
)


def redirect_bindings(simulated_gpu: ctypes.CDLL) -> None:
    def redirect(runtime: ModuleType) -> None:
        if not getattr(sys.modules["cuda.bindings"], "__version__", "").startswith(_CUDA_VERSION):
            return
        for name, capsule in getattr(runtime, "__pyx_capi__", {}).items():
            if hasattr(simulated_gpu, name):
                _point(capsule, ctypes.cast(simulated_gpu[name], ctypes.c_void_p))

    after_import("cuda.bindings.cyruntime", redirect)
