"""`caulk fit`, its search, and the names of cards."""

import json
import random

import pytest
from caulk._simulate.cards import CARDS, UnknownCardError, card_named
from caulk._simulate.search import SizeSearch
from conftest import GIB, MIB
from simulation import fit

NEEDS = {
    "a line": lambda number: 5000 + 37 * number,
    "a square": lambda number: 100 + number * number,
    "a floor, then a line": lambda number: max(9000, 110 * number),
    "stairs": lambda number: 2000 * (1 + number // 16),
    "a noisy line": lambda number: 300 * number + random.Random(number).randrange(300),
}


def search(need, room):
    tried = []

    def need_of(number):
        tried.append(number)
        return need(number) if need(number) <= room else None

    return SizeSearch(room).largest(need_of, 2), tried


@pytest.mark.parametrize("shape", NEEDS)
def test_the_search_finds_the_largest_and_tries_nothing_twice(shape):
    need = NEEDS[shape]
    for room in range(50, 100_000, 499):
        found, tried = search(need, room)
        assert found is None or need(found) <= room
        assert need((found or 0) + 1) > room
        assert len(set(tried)) == len(tried) <= 20


def test_a_line_takes_few_runs():
    assert max(len(search(NEEDS["a line"], room)[1]) for room in range(5200, 20_000, 77)) <= 6


@pytest.mark.parametrize(
    ("text", "name"),
    [
        *((card.name, card.name) for card in CARDS),
        ("NVIDIA GeForce RTX 4090", "rtx4090"),
        ("4090", "rtx4090"),
        ("NVIDIA A100-SXM4-80GB", "a100-80gb"),
        ("NVIDIA H100 80GB HBM3", "h100"),
        (" Tesla T4\n", "t4"),
        ("a100_40", "a100-40gb"),
    ],
)
def test_cards_are_known_as_people_name_them(text, name):
    assert card_named(text).name == name


@pytest.mark.parametrize("text", ["", "a100", "a30", "rtx 3080 ti", "h100 20gb"])
def test_no_card_is_taken_for_another(text):
    with pytest.raises(UnknownCardError):
        card_named(text)


# A kept block pins PyTorch's first segment, which is too small for the second request.
FRAGMENTS = """
    import sys, torch
    def mib(count):
        return torch.empty(count << 20, dtype=torch.uint8, device="cuda")
    batch = int(sys.argv[2])
    mib(400)
    kept = mib(20)
    mib(400 + 100 * batch)
"""


def test_it_answers_for_both_allocators(tmp_path):
    run = fit(tmp_path, FRAGMENTS, "--json", card="1100MiB")
    answer = json.loads(run.stdout)
    assert (answer["largest"], answer["largest_with_pytorch"]) == (6, 3)
    assert (answer["room"], answer["peak_allocated"]) == (1100 * MIB, 1020 * MIB)
    assert run.stderr.count(" under ") == answer["runs"] <= 10
    assert [path.name for path in tmp_path.iterdir()] == ["job.py"]


def test_it_keeps_to_multiples(tmp_path):
    job = "import sys, torch; torch.empty(int(sys.argv[2]) << 23, device='cuda')"
    run = fit(tmp_path, job, "--multiple-of=20")
    assert run.stdout.startswith(
        "Batch 20 fits a card of 1GiB, with 384.0 MiB to spare; 40 does not."
    )
    assert "With PyTorch's default allocator, 20 fits too." in run.stdout


def test_nothing_may_fit(tmp_path):
    run = fit(tmp_path, f"import torch; torch.empty({GIB}, device='cuda')")
    assert run.returncode == 1
    assert run.stdout.startswith("Not even batch 1 fits")


def test_another_error_stops_the_search_and_is_shown(tmp_path):
    run = fit(tmp_path, "raise ValueError('no such dataset')")
    assert (run.returncode, run.stdout) == (2, "")
    assert "ValueError: no such dataset" in run.stderr
    assert "not for lack of memory" in run.stderr


def test_a_number_that_changes_nothing_ends_the_search(tmp_path):
    run = fit(tmp_path, "import torch; torch.empty(8, device='cuda')")
    assert run.returncode == 2 and "no largest number" in run.stderr
