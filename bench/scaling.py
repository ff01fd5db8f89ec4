"""How diagnose and report grow with each part of their input: scaling.py [--times N] [AXIS...]

Each axis is a made-up job, at a size and at ten times that size. --times multiplies both.
"""

import argparse
import random
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from common import CAULK, print_table
from reading import Cost, measure, write_snapshot

MIB, GIB = 1 << 20, 1 << 30
Lines = Iterator[str]
LAYERS = 24
# The stacks that the jobs share. Those of the layers follow them.
WEIGHTS, KEEPER, OTHER = 1, 2, 3
FIRST_LAYER = 4


def opening(layers: int = LAYERS, depth: int = 2) -> Lines:
    yield "caulk-trace 1\ncard 80GiB room=79GiB\nframe 0 /job/train.py 90 main"
    for stack in range(1, FIRST_LAYER + layers):
        yield f"frame {stack} /job/blocks{stack % 40}.py {stack} forward"
        yield f"stack {stack} {stack}{' 1' * (depth - 2)} 0"
    yield f"alloc weights 16GiB stack={WEIGHTS}"


def step(chance: random.Random, first: int = FIRST_LAYER) -> Lines:
    yield "mark Optimizer.step#AdamW.step"
    for layer in range(LAYERS):
        yield f"alloc x{layer} {chance.randrange(16, 160)}MiB stack={first + layer}"
    yield from (f"free x{layer}" for layer in reversed(range(LAYERS)))


def failure(gibibytes: int = 64) -> str:
    return f"oom {gibibytes}GiB room=79GiB stack={OTHER}"


def steps(count: int, chance: random.Random, depth: int = 2) -> Lines:
    yield from opening(depth=depth)
    for _ in range(count):
        yield from step(chance)
    yield failure()


def depth(count: int, chance: random.Random) -> Lines:
    return steps(50, chance, depth=count)


def leak(count: int, chance: random.Random) -> Lines:
    yield from opening()
    for block in range(count):
        if block % (count // 50) == 0:
            yield from step(chance)
        yield f"alloc kept{block} {48 * GIB // count} stack={KEEPER}"
    yield failure(24)


def holders(count: int, chance: random.Random) -> Lines:
    yield from leak(count, chance)
    yield "names_of_refusal"
    for block in range(count):
        yield f"holder {block} name=result_{block}\nholds {block} kept{block}"


def sites(count: int, chance: random.Random) -> Lines:
    yield from opening(layers=count)
    for first in range(FIRST_LAYER, count - LAYERS, LAYERS // 2):
        yield from step(chance, first)
    yield from (f"alloc kept{i} 48KiB stack={FIRST_LAYER + i}" for i in range(count))
    yield failure()


def streams(count: int, chance: random.Random) -> Lines:
    yield from opening()
    for stream in range(1, count + 1):
        yield f"alloc x {chance.randrange(2, 32)}MiB stream={stream} stack={KEEPER}\nfree x"
    yield failure()


def pools(count: int, _: random.Random) -> Lines:
    yield from opening()
    for pool in range(1, count + 1):
        yield f"pool {pool} private\nalloc kept{pool} 8KiB pool={pool} stack={KEEPER}"
    yield failure()


def refusals(count: int, chance: random.Random) -> Lines:
    yield from opening()
    for _ in range(count):
        yield from step(chance)
        yield failure(72)


def holes(count: int, _: random.Random) -> Lines:
    yield from opening()
    yield f"alloc optimizer 40GiB stack={WEIGHTS}"
    # Small enough to share segments, at either size.
    yield from (f"alloc x{i} {16 * GIB // count} stack={KEEPER + i % 2}" for i in range(count))
    yield from (f"free x{i}" for i in range(1, count, 2))
    yield failure(12)


def marks(count: int, chance: random.Random) -> Lines:
    yield from opening()
    for number in range(count):
        yield f"mark batch_{number}\nalloc x {chance.randrange(1, 90)}MiB stack={KEEPER}\nfree x"
    yield failure()


# With the smaller size of each.
AXES: dict[Callable[[int, random.Random], Lines], int] = {
    steps: 500,
    leak: 4_000,
    holders: 2_000,
    sites: 3_000,
    depth: 5_000,
    streams: 400,
    pools: 500,
    refusals: 300,
    holes: 2_000,
    marks: 10_000,
}
SIZES = {axis.__name__: size for axis, size in AXES.items()} | {"ranks": 8}
EVENTS_OF_A_RANK = 30_000


def write(name: str, count: int, path: Path) -> None:
    if name == "ranks":
        path.mkdir()
        for rank in range(count):
            write_snapshot(path / f"rank{rank}.pickle", EVENTS_OF_A_RANK, rank)
        return
    axis = next(each for each in AXES if each.__name__ == name)
    with path.open("w") as file:
        file.writelines(f"{line}\n" for line in axis(count, random.Random(1)))


def costs(name: str, count: int) -> tuple[Cost, Cost]:
    with tempfile.TemporaryDirectory() as folder:
        path, page = Path(folder, "job"), Path(folder, "page.html")
        # In a process of its own, whose memory the others do not inherit.
        measure(sys.executable, __file__, "--write", name, count, path)
        return measure(CAULK, "diagnose", path), measure(CAULK, "report", path, "-o", page)


def row(name: str, count: int) -> list[str]:
    cells = [name, f"{10 * count:,}"]
    for small, large in zip(costs(name, count), costs(name, 10 * count), strict=True):
        cells.append(f"{large.cpu_seconds:.2f} s, {large.megabytes:.0f} MB")
        time, memory = large.cpu_seconds / small.cpu_seconds, large.megabytes / small.megabytes
        cells.append(f"{time:.1f}x, {memory:.1f}x")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("axes", nargs="*", metavar="AXIS", help=", ".join(SIZES))
    parser.add_argument("--times", type=int, default=1, metavar="N")
    given = parser.parse_args()
    if unknown := set(given.axes) - set(SIZES):
        parser.error(f"there is no axis {min(unknown)}")
    print_table(
        "CPU time and peak memory, and their ratios to those of a tenth of the size.",
        ["Axis", "Size", "`diagnose`", "Ratios", "`report`", "Ratios"],
        (row(name, given.times * SIZES[name]) for name in given.axes or SIZES),
    )


if __name__ == "__main__":
    if sys.argv[1:2] == ["--write"]:
        write(sys.argv[2], int(sys.argv[3]), Path(sys.argv[4]))
    else:
        main()
