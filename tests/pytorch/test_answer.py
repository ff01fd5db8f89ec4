"""From a trial's figures to a word and a margin."""

import random
from dataclasses import replace

import pytest
from caulk._simulate.answer import Answer
from caulk._simulate.cards import card_named, parse_card
from caulk._simulate.margin import CUDNN, SHARING, margin_for
from caulk._simulate.report import Peak, ProcessReport, Stop
from caulk._simulate.trend import StepEnd, Trend
from caulk._simulate.trial import Trial
from conftest import GIB, MIB

LEVEL = Stop(10, "10 steps", True, False, growth=0, spread=0)


def report(needed=10 * GIB, nccl=0, gpu=0, **fields):
    peaks = [Peak(gpu, needed, needed, needed, nccl)]
    usual = {"allocator": "caulk", "written_at": 1, "stop": LEVEL, "tracks_values": True}
    return ProcessReport(1, peaks=peaks, **usual | fields)


def trial(*reports, card="16GiB"):
    return Trial(parse_card(card), True, 0, list(reports), None, [], [], [], [], [])


@pytest.mark.parametrize(
    ("fields", "word"),
    [
        ({}, "fits"),
        ({"needed": 16 * GIB - 20 * MIB}, "tight"),
        ({"failures": 1}, "no"),
        ({"needed": 0}, "unknown"),
        ({"stop": replace(LEVEL, growth=MIB)}, "unknown"),
        ({"written_at": 0}, "unknown"),
        ({"stop": replace(LEVEL, has_idle_optimizer=True)}, "unknown"),
        ({"stop": replace(LEVEL, steps=1)}, "unknown"),
        ({"stop": replace(LEVEL, steps=1, is_training=False)}, "fits"),
    ],
)
def test_the_words(fields, word):
    assert Answer(trial(report(**fields))).word == word


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"largest_convolution": GIB}, CUDNN),
        ({"nccl": GIB}, "NCCL's buffers"),
        ({"uncounted": ["cuFFT's plans"]}, "what is not counted"),
        ({"has_guessed_sizes": True}, "sizes that were guessed"),
        ({"stop": replace(LEVEL, spread=0.2)}, "steps larger than those that ran"),
    ],
)
def test_a_job_pays_only_for_what_it_uses(fields, reason):
    plain, using = trial(report()), trial(report(**fields))
    assert margin_for(using, using.card).keys() - margin_for(plain, plain.card).keys() == {reason}


def test_processes_on_one_gpu_must_fit_it_together():
    together = trial(report(), report(9 * GIB))
    assert Answer(together).word == "tight"
    assert margin_for(together, together.card)[SHARING] == 9 * GIB
    for other in (report(gpu=1), report(started_at=2, written_at=3)):
        assert Answer(trial(report(), other)).word == "fits"


def cards_after(card, **fields):
    return {each.name for each in Answer(trial(report(**fields), card=card)).cards()}


def test_a_run_speaks_only_for_cards_that_would_do_as_it_did():
    assert "t4" in cards_after("t4") - cards_after("l4")
    assert "v100-32gb" in cards_after("t4") - cards_after("t4", least_capability=75)
    assert "h100" in cards_after("rtx4090") - cards_after("rtx4090", nccl=MIB)
    assert not cards_after("h100", failures=1)
    assert all(card_named(name).room > 10.2 * GIB for name in cards_after("h100"))


def trend_of(in_use, sizes, blocks=lambda step: 9, large_blocks=lambda step: 5):
    trend, peak, requested = Trend(), 0, 0
    for step, (level, size) in enumerate(zip(in_use, sizes, strict=True)):
        peak, requested = max(peak, level + size), requested + size
        trend.add(StepEnd(level, blocks(step), 0, large_blocks(step), peak, requested))
    return trend


def test_what_the_first_step_sets_up_is_no_growth():
    trend = trend_of([GIB] + [3 * GIB] * 9, [9 * GIB] + [GIB] * 9)
    assert (trend.rise(), trend.steady_rise(), trend.spread()) == (0, 0, 0)


def test_a_list_of_losses_is_no_growth_but_one_of_outputs_is():
    for each, expected in ((512, 0), (MIB, MIB)):
        trend = trend_of([GIB + step * each for step in range(10)], [GIB] * 10, lambda step: step)
        assert trend.rise() == trend.steady_rise() == expected


def test_ever_longer_steps_are_growth():
    assert trend_of([GIB] * 10, [step * GIB for step in range(10)]).steady_rise() == GIB


def test_steps_of_random_sizes_are_seldom_steady_growth():
    draw, growing = random.Random(0), 0
    for _ in range(200):
        sizes = [draw.randrange(GIB, 2 * GIB) for _ in range(10)]
        trend = trend_of([GIB + size // 8 for size in sizes], sizes)
        assert 0 < trend.spread() < 0.5
        growing += trend.steady_rise() > 0
    assert growing <= 2


def test_batches_of_random_sizes_hide_no_leak():
    draw = random.Random(0)
    for steps in range(10, 100):
        in_use = [GIB + step * 2 * MIB + draw.randrange(300 * MIB) for step in range(steps)]
        trend = trend_of(in_use, [GIB] * steps, lambda step: step, lambda step: step)
        assert min(trend.rise(), trend.steady_rise()) >= MIB
