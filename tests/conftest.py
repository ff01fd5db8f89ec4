import json
import os
import re
import stat
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / os.environ.get("CAULK_TEST_BUILD", "build")
SHARED_TRACES = ROOT.parent / "shared/traces"
KIB, MIB, GIB = 1 << 10, 1 << 20, 1 << 30

needs_shared = pytest.mark.skipif(not SHARED_TRACES.is_dir(), reason="../shared/traces is absent")


def cached(name):
    """A variable of the build's."""
    return re.search(rf"^{name}:\w+=(.*)", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]


def caulk(*arguments, **options):
    command = [BUILD / "bin/caulk", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def results(*arguments, policies=()):
    run = caulk(*arguments, *(f"--policy={policy}" for policy in policies), "--json")
    assert run.returncode == 0, run.stderr
    found = json.loads(run.stdout)["results"]
    assert all(result["hazards"] == 0 for result in found)
    return found


def diagnosis(*arguments):
    run = caulk("diagnose", *arguments, "--json")
    assert run.returncode == 0, run.stderr
    found = json.loads(run.stdout)
    for device in found["devices"]:
        parts = dict(device["breakdown"])
        assert parts.pop("reserved") == sum(parts.values())
    return found


def lead(*arguments):
    found = diagnosis(*arguments)
    return found["devices"][found["lead"]]


def screen(*arguments, **options):
    """What a command prints, as one line."""
    run = caulk(*arguments, **options)
    assert run.returncode == 0, run.stderr
    return " ".join(run.stdout.split())


def refusal(*arguments):
    run = caulk(*arguments)
    assert (run.returncode, run.stdout) == (2, "")
    assert run.stderr.count("\n") == 1 or not arguments
    return run.stderr


def real_state(folder):
    """All about the files in a folder that a change would alter. Reading them alters none of it."""
    state = {}
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in [".", *folders, *files]):
            status = path.lstat()
            content = path.read_bytes() if stat.S_ISREG(status.st_mode) else None
            state[path] = status.st_ino, status.st_mode, status.st_ctime_ns, content
    return state


@pytest.fixture
def is_sanitized():
    return "CAULK_TEST_BUILD" in os.environ


@pytest.fixture
def write(tmp_path):
    def write_file(content, name="input"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write_file


@pytest.fixture
def save(tmp_path):
    return lambda recording, name="run": recording.save(tmp_path / name)


@pytest.fixture
def trace(write):
    """Writes a Caulk trace from events separated by semicolons."""
    return lambda events: write("caulk-trace 1\n" + events.replace(";", "\n") + "\n")
