"""The sequential rule, on seeded synthetic noise."""

import math
import random
from collections import Counter

import pytest
from scipy import stats

from runner.judge.paired.decision import Criteria, Pair, decide, peer_scale
from runner.judge.paired.statistics import chance_of_signs, gain, trimmed_mean
from runner.judge.paired.suites import judge_suite

TWENTY = Criteria(2, comparisons=20)
SUITE = ("config", "suite", "device")


def normal(chance):
    return math.exp(chance.gauss(0, 0.02))


def bursty(chance):
    """One turn in six loses its core for a while."""
    return math.exp(chance.gauss(0, 0.005)) / (chance.uniform(1.1, 3) if chance.random() < 1 / 6 else 1)


def two_kernels(chance):
    """Each process picks one of two kernels, and then runs very steadily."""
    return chance.choice([1, 0.9]) * math.exp(chance.gauss(0, 0.0005))


def pair_of(a, b, **more):
    return Pair(a, b, gain(a, b, "higher"), **more)


def sequence(noise, chance, loss=0.0, most=80, criteria=TWENTY):
    """Looks after every pair, as the command does."""
    pairs = []
    while True:
        pairs.append(pair_of(noise(chance), noise(chance) * (1 - loss)))
        verdict = decide(pairs, criteria, last=len(pairs) == most)
        if verdict.outcome != "inconclusive" or len(pairs) == most:
            return verdict


def outcomes(noise, count, **options):
    chance = random.Random(1)
    return Counter(sequence(noise, chance, **options).outcome for _ in range(count))


@pytest.mark.parametrize("noise", [normal, bursty, two_kernels])
def test_like_sides_raise_no_alarm_in_twenty_comparisons_of_twenty_cases(noise):
    found = outcomes(noise, 400)
    assert found["regressed"] == found["improved"] == 0
    assert found["same"] > (100 if noise is two_kernels else 390)


@pytest.mark.parametrize("noise", [normal, bursty])
def test_a_loss_of_four_percent_is_caught(noise):
    assert outcomes(noise, 200, loss=0.04)["regressed"] >= 195


def test_a_loss_under_the_tolerance_seldom_fails():
    assert outcomes(normal, 200, loss=0.01)["regressed"] <= 4


def test_a_loss_that_hides_behind_the_choice_of_kernel_is_not_called_the_same():
    assert outcomes(two_kernels, 200, loss=0.1)["same"] <= 10


@pytest.mark.parametrize(
    ("b", "outcome", "pairs"),
    [(100, "same", 3), (98, "same", 3), (97.9, "regressed", 8), (110, "improved", 8), (0, "regressed", 8)],
)
def test_exact_figures_settle_as_soon_as_chance_is_ruled_out(b, outcome, pairs):
    found = [decide([pair_of(100, b)] * count, TWENTY).outcome for count in (pairs - 1, pairs)]
    assert found == ["inconclusive", outcome]


def test_a_side_that_is_slow_in_half_of_its_processes_is_not_called_the_same():
    chance, criteria, found = random.Random(5), Criteria(2, 20, min_pairs=6), Counter()
    for _ in range(200):
        pairs = [pair_of(1, chance.choice([1, 0.8]) * math.exp(chance.gauss(0, 0.002))) for _ in range(60)]
        verdicts = (decide(pairs[:count], criteria, last=count == 60).category for count in range(1, 61))
        found[next((each for each in verdicts if each != "inconclusive"), "inconclusive")] += 1
    assert found["same"] <= 10 and found["regressed"] + found["too noisy"] >= 180


def test_pairs_that_other_work_disturbed_do_not_widen_the_interval():
    chance = random.Random(6)

    def turn():
        return math.exp(chance.gauss(0, 0.005)) / (chance.uniform(1.2, 3) if chance.random() < 0.5 else 1)

    samples = ([pair_of(turn(), 0.96 * turn()) for _ in range(80)] for _ in range(40))
    intervals = [decide(pairs, TWENTY).interval_percent for pairs in samples]
    assert sum(-5 < low < -4 < high < -3 for low, high in intervals) >= 30


def test_an_undecided_case_fails_only_if_a_large_loss_is_possible():
    def verdict(*figures):
        return decide([pair_of(100, each) for each in figures], TWENTY, last=True)

    assert verdict(97, 103, 99, 101).category == "inconclusive"
    assert verdict(80, 115, 99, 101).category == "too noisy"
    assert (verdict(100).category, verdict(100).interval_percent) == ("too noisy", None)


def test_the_trimmed_mean_agrees_with_scipy():
    chance = random.Random(2)
    gains = [math.log(bursty(chance) / bursty(chance)) for _ in range(42)]
    mean, theirs = trimmed_mean(gains), stats.ttest_ind(gains, [0] * 42, trim=0.25, equal_var=False)
    assert (mean.value / mean.error, mean.freedom) == pytest.approx((theirs.statistic, theirs.df))


def test_the_sign_test_holds_however_often_it_looks():
    alive, alarmed = {0: 1.0}, 0.0  # the exact chance of each count of heads that has raised no alarm
    for tosses in range(1, 201):
        alive = {k: (alive.get(k, 0) + alive.get(k - 1, 0)) / 2 for k in range(tosses + 1)}
        for heads in [k for k in alive if chance_of_signs(k, tosses - k) <= 0.05]:
            alarmed += alive.pop(heads)
    assert 0.02 < alarmed <= 0.05


def test_one_sustained_pair_settles_only_where_many_cases_vouch_for_it():
    pair = [pair_of(100, 100.1, margin=0.012)]
    calm, wild = (
        peer_scale([pair_of(100, 100 + n * step, margin=0.012) for n in range(-10, 11)])
        for step in (0.05, 0.5)
    )
    assert peer_scale(pair * 9) is None
    found = [decide(pair, Criteria(2, 114, scale)).outcome for scale in (calm, wild, None)]
    assert found == ["same", "inconclusive", "inconclusive"]
    assert decide([pair_of(100, 97, margin=0.012)], Criteria(2, 114, calm)).outcome == "inconclusive"


def test_two_sustained_pairs_show_a_clear_loss_when_no_more_can_be_had():
    pairs = [pair_of(763.0, 682.9, margin=0.014), pair_of(762.4, 686.1, margin=0.014)]  # from an H100
    assert [decide(pairs, TWENTY, last).outcome for last in (False, True)] == ["inconclusive", "regressed"]


def suite(chance, loss, shared):
    """Twenty noisy cases of eight pairs. With `shared`, all cases of a process have the same luck."""
    luck = [chance.gauss(0, 0.05) for _ in range(8)]
    draws = ([luck[n] if shared else chance.gauss(0, 0.05) for n in range(8)] for _ in range(20))
    cases = [
        [[pair_of(1, math.exp(each) * (1 - loss), workers=n) for n, each in enumerate(d)]] for d in draws
    ]
    return judge_suite(SUITE, cases, Criteria(2))


def test_a_suite_shows_a_loss_that_its_cases_cannot():
    chance = random.Random(3)
    assert sum(bool(suite(chance, 0.04, shared=False).regressed) for _ in range(40)) >= 36


def test_luck_that_a_process_gives_all_its_cases_is_no_loss_of_the_suite():
    chance = random.Random(4)
    assert sum(bool(suite(chance, 0, shared=True).regressed) for _ in range(200)) <= 2


@pytest.mark.parametrize("last", [False, True])
def test_a_side_that_is_slow_every_other_time_never_passes(last):
    for count in range(2, 40):
        pairs = [pair_of(100, 1 if turn % 2 else 10_000) for turn in range(count)]
        assert decide(pairs, Criteria(2), last).too_noisy, count
