"""What the levels of a whole run's steps add to a history that has wrapped."""

import random

import pytest
from conftest import MIB, caulk, lead, refusal, screen
from recording import Recording, line, optimizer, weights

BASE, STEP = 500, 56


def wrapped(kept_mib, stack=None, blocks=20, stride=1):
    """`kept_mib` is what the run has kept before each step. The history has only the last three."""
    least = [0, *(int((BASE + each) * MIB) for each in kept_mib[1:])]
    run = Recording("card 4GiB", "wrapped")
    greatest = (each + STEP * MIB for each in least)
    run.add(
        f"steps stride={stride} least={','.join(map(str, least))} "
        f"greatest={','.join(map(str, greatest))}"
    )
    run.data = [run.alloc(10, line(3), "live") for _ in range(5)]
    for _ in range(45):
        run.alloc(10, weights(line(5)), "live")
    size = max(kept_mib[-1] / blocks, 0.01)
    run.kept = [run.alloc(size, stack or line(30), "live") for _ in range(blocks)]
    for _ in range(3):
        run.step()
    return run


def kinds(path):
    return [each["kind"] for each in lead(path)["findings"]]


EVERY_TENTH = [10 * (step // 10) for step in range(401)]


@pytest.mark.parametrize("stride", [1, 4])
def test_a_leak_that_the_history_misses_has_its_line_and_rate(save, stride):
    path = save(wrapped(EVERY_TENTH, stride=stride))

    (leak,) = lead(path)["findings"]
    assert (leak["kind"], leak["site"]) == ("leak", ["/work/train.py:30"])
    assert (leak["bytes"], leak["steps"]) == (400 * MIB, 401 * stride)
    assert leak["bytes_per_step"] == MIB // stride
    text = " ".join(screen("diagnose", path).split())
    assert f"900.0 MiB after step {400 * stride}" in text
    assert f"the most that one used was 956.0 MiB, in step {400 * stride + 1}" in text


def test_the_name_that_holds_as_much_is_blamed(save):
    run = wrapped(EVERY_TENTH)
    run.name("data", run.data, kind="collection")
    run.name("samples[…]", run.kept, kind="collection", form="adds_item")

    (leak,) = lead(save(run))["findings"]
    assert [each["name"] for each in leak["held_by"]] == ["samples[…]"]


def test_no_line_is_blamed_for_what_it_could_not_have_made(save):
    path = save(wrapped(EVERY_TENTH, blocks=2))

    assert lead(path)["findings"][0]["site"] == []
    assert "No one line has made that much" in " ".join(screen("diagnose", path).split())


def test_a_leak_may_begin_late(save):
    assert kinds(save(wrapped([max(0, step - 600) for step in range(1000)]))) == ["leak"]


@pytest.mark.parametrize(
    ("kept_mib", "stack"),
    [
        pytest.param([400] * 400, None, id="level"),
        pytest.param([min(step, 200) for step in range(400)], None, id="a queue that has filled"),
        pytest.param([step % 200 for step in range(400)], None, id="let go after each epoch"),
        pytest.param([400 * (1 - 0.98**step) for step in range(400)], None, id="a cache"),
        pytest.param(random.Random(1).choices(range(400), k=400), None, id="changing inputs"),
        pytest.param([step / 1e5 for step in range(400)], None, id="a number a step"),
        pytest.param(EVERY_TENTH, optimizer(line(30)), id="layers that are unfrozen"),
        pytest.param(EVERY_TENTH, weights(line(30)), id="layers that are added"),
    ],
)
def test_what_is_no_leak(save, kept_mib, stack):
    assert "leak" not in kinds(save(wrapped(kept_mib, stack)))


def test_the_levels_survive_both_formats(save, tmp_path):
    paths = [save(wrapped(EVERY_TENTH, stride=2)), tmp_path / "a.pickle", tmp_path / "b.trace"]
    for index in (0, 1):
        assert caulk("convert", *paths[index : index + 2]).returncode == 0
    assert lead(paths[2])["findings"] == lead(paths[0])["findings"]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ("least=1,2 greatest=3", "differ in length"),
        ("stride=0 least=1 greatest=3", "'stride' cannot be 0"),
        (f"stride={1 << 62} least=1,1 greatest=3,3", "'stride' cannot be"),
    ],
)
def test_levels_that_cannot_be_are_refused(save, fields, cause):
    assert cause in refusal("diagnose", save(Recording(f"steps {fields}")))
