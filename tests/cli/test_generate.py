import hashlib
import re

import pytest
from conftest import GIB, caulk, refusal, results

WORKLOADS = re.search(r"\{(.*)\}", caulk("generate", "--help").stdout)[1].split(",")
# The others press on one weakness each.
JOBS = ["sequences", "kv-cache", "experts", "streams", "sudden-request"]
# Of the `mixed` family: those on which a block strands most if large pages can hold small blocks.
HARD_SEEDS = [4, 26, 45, 89, 109]
EXPANDABLE = "pytorch:expandable_segments:True"


def generate(*arguments):
    run = caulk("generate", *arguments)
    assert run.returncode == 0, run.stderr
    return run.stdout


def requests(trace):
    return re.findall(r"^alloc .*", trace, re.M)


@pytest.mark.parametrize("name", WORKLOADS)
def test_a_seed_fixes_the_trace(name):
    first, again, other = (generate(name, "--steps", 3, "--seed", seed) for seed in (1, 1, 2))
    assert first == again and requests(first) != requests(other)
    assert len(requests(generate(name, "--steps", 6))) > len(requests(first))


def test_a_seed_means_the_same_on_every_machine():
    text = "".join(line for name in JOBS for line in requests(generate(name, "--steps", 2)))
    assert hashlib.sha256(text.encode()).hexdigest()[:12] == "ba79bdfcec09"
    mixed = "".join(
        line for seed in range(8) for line in requests(generate("mixed", "--seed", seed))
    )
    assert hashlib.sha256(mixed.encode()).hexdigest()[:12] == "b42d598dffea"


@pytest.mark.parametrize("name", JOBS)
def test_it_fragments_pytorch_and_says_that_it_is_made_up(name, tmp_path):
    path = tmp_path / "out.zst"
    assert generate(name, "--steps", 10, "-o", path) == ""
    pytorch, own = results("replay", path, policies=["pytorch", "caulk:max_slack=1%"])
    assert 2 * GIB < own["peak_requested"] < 80 * GIB
    assert own["peak_reserved"] < pytorch["peak_reserved"]
    assert "made-up workload" in caulk("replay", path).stderr


@pytest.mark.parametrize(
    ("name", "seed"),
    [
        ("holes-between-keepers", 1),
        ("streams-that-keep", 1),
        ("survivors-after-transient", 1),
        *(("mixed", seed) for seed in HARD_SEEDS),
    ],
)
def test_caulk_needs_no_more_card_than_pytorch(name, seed, tmp_path):
    path = tmp_path / "out.trace"
    generate(name, "--seed", seed, "-o", path)
    *rivals, own = results("compare", path, policies=["pytorch", EXPANDABLE, "caulk"])
    assert own["min_capacity"] <= 1.01 * min(rival["min_capacity"] for rival in rivals)


def test_like_sized_survivors_need_no_more_card_than_with_expandable_segments(tmp_path):
    path = tmp_path / "out.trace"
    generate("survivors-of-like-size", "-o", path)
    rival, own = results("compare", path, policies=[EXPANDABLE, "caulk"])
    assert own["min_capacity"] <= rival["min_capacity"]


def test_a_large_block_after_emptying_takes_as_few_pages_as_with_expandable_segments(tmp_path):
    path = tmp_path / "out.trace"
    generate("emptied-large", "-o", path)
    rival, own = results("replay", path, "--capacity", "8GiB", policies=[EXPANDABLE, "caulk"])
    assert own["fits"] and own["churn_us"] < 1.05 * rival["churn_us"]
    assert own["driver_bytes"]["cuMemCreate"] > 50 * 2 * GIB


def test_streams_share_blocks():
    trace = generate("streams", "--steps", 1)
    assert len(set(re.findall(r"stream=\d+", trace))) == 3 and "\nrecord_stream " in trace


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["moe"], "experts"),
        (["experts", "--steps=0"], "--steps"),
        (["experts", "--seed=x"], "--seed"),
    ],
)
def test_bad_usage(arguments, words):
    assert words in refusal("generate", *arguments)
