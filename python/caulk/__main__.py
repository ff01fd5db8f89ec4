"""The `caulk` command. bin/caulk runs this file by its path, in a Python that may lack Caulk."""

import importlib
import os
import sys

_OLDEST_PYTHON = (3, 10)


def main() -> int:
    from caulk import commands

    return commands.main(sys.argv[1:])


if __name__ == "__main__":
    if sys.version_info < _OLDEST_PYTHON:
        print("caulk: this command needs Python 3.10 or later; set CAULK_PYTHON", file=sys.stderr)
        sys.exit(2)
    # Only for this import, since the package's neighbours must not hide this Python's own modules.
    sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    importlib.import_module("caulk")
    del sys.path[0]
    sys.exit(main())
