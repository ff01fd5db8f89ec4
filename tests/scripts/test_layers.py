"""The layer rule refuses what it is there to refuse."""

import itertools

import pytest
from check_layers import faults_in

WINGS = [
    "blocks/a",
    "accounts/a",
    "streams/a",
    "pools/a",
    "backings/pages/a",
    "recovery",
    "engine/a",
]


def allows(source, header):
    return not faults_in(f"{source}.cpp", f'#include "{header}.hpp"\n')


@pytest.mark.parametrize(("earlier", "later"), list(itertools.combinations(WINGS, 2)))
def test_a_wing_includes_only_those_before_it(earlier, later):
    assert allows(f"allocator/core/{later}", f"allocator/core/{earlier}")
    assert not allows(f"allocator/core/{earlier}", f"allocator/core/{later}")


@pytest.mark.parametrize(
    ("one", "other"),
    list(itertools.permutations(["pages/page_table", "segments", "source", "host"], 2)),
)
def test_no_backing_knows_another(one, other):
    assert allows(f"allocator/core/backings/{one}", f"allocator/core/backings/{one}")
    assert not allows(f"allocator/core/backings/{one}", f"allocator/core/backings/{other}")


@pytest.mark.parametrize(
    ("source", "header"),
    [
        ("allocator/core/blocks/heap", "cuda"),
        ("allocator/core/blocks/heap", "../pools/pool"),
        ("allocator/core/recovery", "engine/engine"),
        ("allocator/core/backings/segments", "source"),
        ("allocator/core/parts", "allocator/base/check"),
        ("allocator/torch/adapter/gpu", "allocator/base/guarded"),
        ("tools/simulated_gpu/cuda/machine", "allocator/core/engine/engine"),
        ("allocator/api/registry", "tools/simulated_gpu/cuda/hooks"),
        ("tools/replay/player", "allocator/core/engine/engine"),
        ("tools/trace/load", "tools/replay/player"),
        ("tools/logs/parser", "tools/diagnose/moment/moment"),
        ("tools/diagnose/moment/frames", "tools/diagnose/history/job"),
        ("tools/diagnose/history/job", "tools/report/answer"),
    ],
)
def test_other_breaches(source, header):
    assert not allows(source, header)
