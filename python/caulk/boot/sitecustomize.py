"""`caulk run` puts this folder on PYTHONPATH, so every Python process below it starts here.

Any version of Python must be able to read this file. Where Python ignores PYTHONPATH,
libcaulk_boot.so runs it under another name.
"""

import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))

if sys.version_info >= (3, 5) and not hasattr(sys, "_has_caulk_booted"):
    import importlib.util

    vars(sys)["_has_caulk_booted"] = True
    _spec = importlib.util.spec_from_file_location("caulk.boot", os.path.join(_HERE, "_start.py"))
    assert _spec is not None and _spec.loader is not None
    _spec.loader.exec_module(importlib.util.module_from_spec(_spec))

if __name__ == "sitecustomize":
    # The program's own file of this name is behind this one.
    sys.path[:] = [each for each in sys.path if not os.path.abspath(each).startswith(_HERE)]
    _this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        sys.modules[__name__] = _this
        if getattr(error, "name", __name__) != __name__:
            raise
