"""Runs clang-tidy over each source once: tidy.py SOURCE...

Most of clang-tidy's time goes into the standard library's headers, so the sources of a target are
checked together, as they are compiled. They are joined end to end and not included, because some
checks look only at the main file. A unit that has passed unchanged is skipped.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
JOINED = ROOT / "build/joined"
# Outside the checkout, like the compiler's cache.
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "caulk-tidy")
INCLUDE = re.compile(r'^#include ["<](\S+)[">]', re.M)
MORE_FLAGS = ["-Wthread-safety", "-Wno-unknown-warning-option"]


@dataclass
class Unit:
    sources: list[Path]
    flags: list[str]


def compiled_units() -> list[Unit]:
    units = []
    for entry in json.loads((ROOT / "build/compile_commands.json").read_text()):
        file, words = Path(entry["file"]), shlex.split(entry["command"])
        names = INCLUDE.findall(file.read_text()) if file.parent.name == "Unity" else [str(file)]
        units.append(Unit([Path(name) for name in names], words[1 : words.index("-o")]))
    # The core is compiled twice, and the build with assertions has all of the other's code.
    return sorted(units, key=lambda unit: "-DCAULK_CHECKED" not in unit.flags)


def flags_outside_the_build(source: Path) -> list[str]:
    if source.is_relative_to(ROOT / "examples"):
        cuda = os.environ["CUDAToolkit_ROOT"]  # noqa: SIM112
        return ["-std=c++20", f"-I{source.parent}", f"-I{ROOT}/include", f"-isystem{cuda}/include"]
    if source.is_relative_to(ROOT / "allocator/torch/adapter"):
        from caulk._allocator.adapter import compile_flags

        return compile_flags()
    raise SystemExit(f"{source} is in no target, so it cannot be checked")


def units_for(sources: set[Path]) -> list[Unit]:
    units = []
    for unit in compiled_units():
        if not sources.isdisjoint(unit.sources):
            units.append(unit)
            sources = sources.difference(unit.sources)
    return units + [Unit([each], flags_outside_the_build(each)) for each in sorted(sources)]


def with_headers(sources: list[Path]) -> list[Path]:
    found, waiting = set(), list(sources)
    while waiting:
        path = waiting.pop()
        if path in found or not path.is_file():
            continue
        found.add(path)
        for name in INCLUDE.findall(path.read_text()):
            waiting += [folder / name for folder in (ROOT, ROOT / "include", path.parent)]
    return sorted(found)


def fingerprint(unit: Unit, version: str) -> str:
    inputs = [Path(__file__), ROOT / ".clang-tidy", *with_headers(unit.sources)]
    flags = [flag.replace(str(ROOT), "") for flag in unit.flags]
    whole = json.dumps([version, flags, [path.read_text() for path in inputs]])
    return hashlib.sha256(whole.encode()).hexdigest()[:32]


def passes(unit: Unit, stamp: Path) -> bool:
    lines = [
        (f"{source.relative_to(ROOT)}:{number}", text)
        for source in unit.sources
        for number, text in enumerate(source.read_text().splitlines(), 1)
    ]
    joined = JOINED / f"{stamp.name}{unit.sources[0].suffix}"
    joined.write_text("".join(f"{text}\n" for _, text in lines))
    command = ["clang-tidy", "--quiet", str(joined), "--", *unit.flags, *MORE_FLAGS]
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    joined.unlink()
    if run.returncode == 0:
        stamp.touch()
        return True
    place = re.compile(rf"{re.escape(str(joined))}:(\d+)")
    print(place.sub(lambda match: lines[int(match[1]) - 1][0], run.stdout + run.stderr), flush=True)
    return False


def main(names: list[str]) -> int:
    for folder in (JOINED, PASSED):
        folder.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output(["clang-tidy", "--version"], text=True)
    units = units_for({ROOT / name for name in names})
    # The largest go first, so that no core is left with a long one at the end.
    units.sort(key=lambda unit: -len(with_headers(unit.sources)))

    def check(unit: Unit) -> bool:
        stamp = PASSED / fingerprint(unit, version)
        return stamp.exists() or passes(unit, stamp)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(check, units))) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
