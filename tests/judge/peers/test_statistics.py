"""Properties of the rule for outliers, over seeded synthetic fleets of any size and spread."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from runner.judge.peers.records import Rule
from runner.judge.peers.statistics import scatter_of

RULE = Rule()


def named(values, better="higher", rule=RULE):
    """The positions of the outliers in a suite of one case."""
    scatter = scatter_of(np.asarray(values, float), better, rule.tolerance_percent / 100)
    limit = rule.limit_percent(100 * scatter.sigma(scatter.own_sigma, 0))
    return set(np.flatnonzero(100 * scatter.behind > limit).tolist())


@st.composite
def fleets(draw, fewest=2, most_spread=0.1, most_slow=0.0):
    """Speeds about 1, of which the first few may be slowed by anything."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    values = random.lognormal(0, draw(st.floats(0, most_spread)), draw(st.integers(fewest, 300)))
    slow = int(len(values) * draw(st.floats(0, most_slow)))
    values[:slow] *= random.uniform(0.01, 1, slow)
    return values


@given(fleets(most_slow=0.4), st.integers(-40, 40))
def test_the_unit_does_not_matter(values, power):
    assert named(values * 2.0**power) == named(values)


@given(fleets(most_slow=0.4))
def test_a_time_and_its_rate_name_the_same_devices_at_the_same_distance(values):
    rates, times = scatter_of(values, "higher", 0.05), scatter_of(1 / values, "lower", 0.05)
    assert times.behind == pytest.approx(rates.behind, abs=1e-9)
    assert named(1 / values, "lower") == named(values)


@given(fleets(most_slow=0.4))
def test_whoever_is_slower_than_an_outlier_is_one_and_the_better_half_never_is(values):
    found = named(values)
    assert found == set(np.argsort(values)[: len(found)].tolist())
    assert 2 * len(found) <= len(values)


@given(fleets(most_slow=0.4), st.floats(0.01, 1))
def test_an_outlier_that_gets_slower_is_still_one(values, factor):
    assume(found := named(values))
    values[min(found)] *= factor
    assert min(found) in named(values)


@given(fleets(most_slow=0.4), st.floats(1, 4))
def test_more_sigmas_name_no_more_devices(values, factor):
    assert named(values, rule=Rule(sigmas=RULE.sigmas * factor)) <= named(values)


@given(fleets(fewest=12, most_spread=0.016), st.floats(0, 0.4), st.floats(0.01, 0.7))
def test_a_minority_that_is_far_behind_is_named_whole_and_hides_nobody(values, share, speed):
    slow = max(1, int(share * len(values)))
    values[:slow] *= speed
    assert named(values) == set(range(slow))


@given(fleets(fewest=12, most_spread=0.016), st.floats(1.3, 1e9))
def test_one_absurdly_good_figure_neither_accuses_nor_hides(values, factor):
    values[:2] *= 0.75, factor
    assert named(values) == {0}


def test_the_gpus_of_one_socket_are_named_though_they_are_half_of_the_node():
    assert named([55.1, 55.4, 54.9, 55.2, 27.5, 27.9, 27.7, 27.6]) == {4, 5, 6, 7}


@given(st.integers(2, 300), st.floats(1e-9, 1e15), st.sampled_from(["higher", "lower"]))
def test_identical_figures_name_nobody(count, value, better):
    assert named([value] * count, better) == set()


@pytest.mark.parametrize("spread", [0.005, 0.016, 0.05])
def test_the_estimate_of_the_spread_is_true_with_or_without_stragglers(spread):
    values = np.random.default_rng(0).normal(1, spread, 8000)
    for slow in (0, 400):
        values[:slow] *= 0.5
        assert scatter_of(values, "higher", 0.05).own_sigma == pytest.approx(spread, rel=0.03)
