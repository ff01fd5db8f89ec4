"""The stacks that are taken with no lock, in each Python that this machine has."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BUILD

MINORS = range(10, 16)


def find_python(minor):
    if minor == sys.version_info.minor:
        return sys.executable
    of_pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"), "versions")
    for each in (shutil.which(f"python3.{minor}"), *of_pyenv.glob(f"3.{minor}.*/bin/python")):
        if each and subprocess.run([each, "-V"], capture_output=True, check=False).returncode == 0:
            return each
    pytest.skip(f"there is no python3.{minor}")


@pytest.mark.parametrize("way", ["walk", "public"])
@pytest.mark.parametrize("minor", MINORS, ids="python3.{}".format)
def test_each_stack_is_what_the_public_api_gives(minor, way):
    cases = Path(__file__).with_name("stack_cases.py")
    command = [find_python(minor), "-X", "dev", cases, BUILD / "lib/libstack_probe.so", way]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
