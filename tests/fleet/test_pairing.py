"""Pairing and blame on simulated fabrics."""

import random
from dataclasses import replace
from itertools import combinations, product

import pytest

from runner.fleet.pairing import all_pairs
from runner.reports.fleet import fleet_view

from helpers.fabrics import names, simulate


def kinds(assessment):
    return {problem.node: problem.kind for problem in assessment.problems}


def is_at_once(groups):
    members = [node for group in groups for node in group]
    return len(members) == len(set(members))


@pytest.mark.parametrize("seed", range(4))
def test_ten_bad_nodes_of_a_thousand_are_found_in_three_rounds(seed):
    nodes = names(1000)
    bad = ["n0", "n1", *random.Random(seed).sample(nodes[2:], 8)]  # the first two are one pair
    faults = dict(zip(bad, [None, 0.5, 0.9, 0.875, 0.1, None, 0.75, 0.5, None, 0.85], strict=True))
    assessment, rounds = simulate(nodes, faults, seed=seed)
    assert assessment.bad_nodes == set(bad)
    assert kinds(assessment) == {node: "failed" for node in bad if faults[node] is None}
    assert len(rounds) == 3 and all(map(is_at_once, rounds))
    assert len(rounds[0]) == 500 and len(rounds[1]) <= 20 and len(rounds[2]) == 10


@pytest.mark.parametrize("count", [16, 17, 1001])
def test_a_healthy_fleet_needs_one_round(count):
    assessment, rounds = simulate(names(count), {})
    assert (assessment.outliers, assessment.problems, len(rounds)) == ((), (), 1)
    assert {node for group in rounds[0] for node in group} == set(names(count))


@pytest.mark.parametrize("count", range(3, 10))
def test_any_one_or_two_bad_nodes_of_a_small_fleet_are_named(count):
    nodes = names(count)
    for many in (1, 2) if count > 4 else (1,):
        for bad, shares in product(combinations(nodes, many), product([None, 0.5], repeat=many)):
            assessment, _ = simulate(nodes, dict(zip(bad, shares, strict=True)))
            assert assessment.bad_nodes == set(bad), (bad, shares)


def test_a_slow_and_a_hung_node_are_named_among_four():
    for slow, hung in product(names(4), repeat=2):
        if slow != hung:
            assessment, _ = simulate(names(4), {slow: 0.5, hung: None})
            assert [outlier.node for outlier in assessment.outliers] == [slow]
            assert kinds(assessment) == {hung: "failed"}


@pytest.mark.parametrize("share", [None, 0.5])
def test_few_proven_partners_take_turns(share):
    nodes = names(12)
    assessment, rounds = simulate(nodes, dict.fromkeys(nodes[2:10:2], share))
    assert assessment.bad_nodes == set(nodes[2:10:2]) and not is_at_once(rounds[1])
    assert simulate(nodes, dict.fromkeys(nodes[2::2], share))[0].bad_nodes == set(nodes[2::2])


def test_nodes_are_paired_anew_when_no_pair_passed():
    nodes = names(40)
    assessment, rounds = simulate(nodes, dict.fromkeys(nodes[::2]))
    assert assessment.bad_nodes == set(nodes[::2]) and len(rounds) == 3


@pytest.mark.parametrize("count", [2, 3, 20])
def test_nobody_is_accused_when_every_pair_fails(count):
    assessment, _ = simulate(names(count), dict.fromkeys(names(count)))
    assert not assessment.bad_nodes and kinds(assessment) == dict.fromkeys(names(count), "failed")


def test_one_pair_far_ahead_accuses_nobody():
    assessment, _ = simulate(names(100), {("n2", "n3"): 2})
    assert not assessment.bad_nodes and kinds(assessment) == dict.fromkeys(["n2", "n3"], "inconclusive")


@pytest.mark.parametrize("noise", [0.03, 0.1])
def test_noise_accuses_nobody(noise):
    assert not simulate(names(1000), {}, noise=noise)[0].bad_nodes


def test_a_partner_that_goes_bad_does_not_convict_an_innocent_node():
    _, rounds = simulate(names(40), {"n10": None})
    (partner,) = {node for group in rounds[1] if "n11" in group for node in group} - {"n11"}
    assessment, _ = simulate(names(40), {"n10": None, partner: lambda number: 1 if number == 1 else None})
    assert assessment.bad_nodes == {"n10"} and assessment.unchecked_nodes == {"n11", partner}


def test_a_pair_that_was_slow_once_is_a_note_and_one_that_failed_once_is_not_passed():
    slow, _ = simulate(names(40), {"n4": lambda number: 0.5 if number == 1 else 1})
    assert not slow.problems and slow.notes == (
        "n4 + n5 was slow once, and passed when it was measured again.",
    )
    failed, _ = simulate(names(40), {"n4": lambda number: None if number == 1 else 1})
    assert not failed.bad_nodes and failed.unchecked_nodes == {"n4", "n5"}


def test_a_bad_link_in_the_first_round_is_told_from_a_bad_node():
    assessment, _ = simulate(names(40), {("n4", "n5"): 0.5})
    assert not assessment.bad_nodes and kinds(assessment) == {"n4": "link", "n5": "link"}


@pytest.mark.parametrize("size", [3, 4, 8])
def test_larger_groups_name_their_bad_members(size):
    assessment, rounds = simulate(names(101), {"n7": 0.5, "n8": None, "n100": 0.8}, size=size)
    assert assessment.bad_nodes == {"n7", "n8", "n100"} and kinds(assessment) == {"n8": "failed"}
    assert {len(group) for groups in rounds for group in groups} == {size}


@pytest.mark.parametrize("count", range(2, 12))
def test_all_pairs_come_once_each_with_every_node_at_work(count):
    pairs = list(all_pairs(names(count)))
    assert sorted(map(sorted, pairs)) == sorted(map(sorted, combinations(names(count), 2)))
    assert all(is_at_once(pairs[first : first + count // 2]) for first in range(0, len(pairs), count // 2))


def test_all_pairs_find_a_bad_link_and_draw_it():
    assessment, rounds = simulate(names(24), {("n3", "n17"): 0.5, "n9": None}, every_pair=True)
    assert kinds(assessment) == {"n3": "link", "n17": "link", "n9": "failed"}
    assert assessment.bad_nodes == {"n9"} and rounds[1:] == [[("n3", "n17")]]
    view = fleet_view(replace(assessment, all_pairs=True))
    assert [tile[:2] for tile in view.nodes] == [("n3", "slow"), ("n9", "bad"), ("n17", "slow")]
    (chart,) = view.charts
    grid = chart.plots[0].grid
    assert grid.rows == grid.columns == names(24)
    assert grid.values[3][17] == grid.values[17][3] == pytest.approx(200, rel=0.05)
    assert grid.values[3][4] == pytest.approx(400, rel=0.05) and set(grid.values[9]) == {None}
