"""The model beside what PyTorch 2.16's own allocator did. tests/snapshots/record.py made these."""

import pytest
from conftest import ROOT, results
from test_convert import assert_round_trips

# PyTorch's peaks of active and of reserved bytes, on a card of 1500 MiB.
PEAKS = {
    "training": (1302478848, 1402994688),
    "training_expandable": (1302478848, 1337982976),
    "sharing": (223215616, 400556032),
    "churn": (913425408, 1514143744),
    "churn_expandable": (912834560, 1560281088),
    "churn_max_split": (936770048, 1572864000),
    "churn_divisions": (979970048, 1476395008),
}


def path_of(name):
    return ROOT / f"tests/snapshots/{name}.pickle.gz"


@pytest.mark.parametrize("name", PEAKS)
def test_every_allocation_lands_at_its_recorded_address(name):
    (found,) = results("replay", path_of(name), "--verify")
    assert found["placements_matched"] == found["placements_total"] > 200


@pytest.mark.parametrize("name", PEAKS)
def test_a_cold_replay_gives_pytorchs_peaks(name):
    model, _ = results("replay", path_of(name), "--capacity", "1500MiB")
    assert (model["peak_allocated"], model["peak_reserved"]) == PEAKS[name]


@pytest.mark.parametrize("name", ["sharing", "churn_expandable"])
def test_it_round_trips(name, tmp_path):
    assert_round_trips(path_of(name), tmp_path)
