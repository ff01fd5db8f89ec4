import random

import pytest
from caulk._recorder.growth import GrowthWatch
from conftest import GIB, MIB


def warns(floor_at, traffic=GIB):
    watch, generator = GrowthWatch(16 * GIB), random.Random(1)
    samples = range(20000)
    return any(
        watch.add(int(floor_at(i)) + generator.choice([0, GIB, 3 * GIB]), i * traffic)
        for i in samples
    )


@pytest.mark.parametrize("per_sample", [MIB, MIB / 16])
def test_a_leak(per_sample):
    assert warns(lambda i: i * per_sample)


def test_a_steady_job_a_warm_up_and_loading_are_no_leaks():
    assert not warns(lambda i: 4 * GIB)
    assert not warns(lambda i: min(i, 200) * 10 * MIB)
    assert not warns(lambda i: i * MIB, traffic=0)
