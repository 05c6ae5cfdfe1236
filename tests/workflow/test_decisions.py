"""`runner baseline known`, `history rename`, copies, wrong clocks and pruning, on synthetic nights."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest

from runner.exports import formats
from runner.store.folders import find_run
from runner.store.history import History
from runner.workflow import decisions, retention

from helpers.checks import night, nights
from helpers.nights import RESULTS, result_of, run_of, verdict
from support import runner, runner_json, store

TODAY = datetime.now(UTC).date()
KNOWN = ("baseline", "known", "--until", TODAY + timedelta(days=1), "--reason", "ticket 7")


def prune(keep):
    with History(RESULTS) as history:
        return retention.remove(
            RESULTS, retention.expendable(history, history.entries(trials=True), keep, None), print
        )


def test_a_known_regression_is_listed_but_not_red_until_its_date():
    night({"c/s/a": 100, "c/s/b": 100})
    marked = night({"c/s/a": 80, "c/s/b": 100})
    assert "(1 regressed)" in runner(*KNOWN, "--filter", "*").stderr
    listed = night({"c/s/a": 80, "c/s/b": 100})
    assert (listed.exit_status, verdict(listed).outcome, verdict(listed).baseline) == (0, "regressed", 100)
    assert "ticket 7" in formats.render("table", listed) and "<failure" not in formats.render("junit", listed)
    assert "ticket 7" in runner("baseline").stdout and "ticket 7" in runner("history").stdout
    assert night({"c/s/a": 80, "c/s/b": 80}).exit_status == 3
    worse = night({"c/s/a": 40, "c/s/b": 100})
    assert worse.exit_status == 3 and "marked as known" in verdict(worse).reason
    decisions.mark(marked.folder, RESULTS, "known", ["a"], "ticket 7", str(TODAY - timedelta(days=1)))
    expired = night({"c/s/a": 80, "c/s/b": 100})
    assert expired.exit_status == 3 and "was known until" in verdict(expired).reason


def test_a_missing_case_may_be_known_until_that_is_cleared():
    night({"c/s/a": 100, "c/s/b": 100})
    nights([100])
    runner(*KNOWN, "--filter", "b")
    assert nights([100, 100]) == [0, 0]
    runner("baseline", "clear")
    assert nights([100]) == [1]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ((), "--filter"),
        (("--filter", "x"), "matches no case"),
        (("--filter", "a", "--until", "soon"), "YYYY-MM-DD"),
        (("--filter", "a", "--until", "2020-01-01"), "already passed"),
        (("--filter", "a", "--reason", " "), "a few words"),
    ],
)
def test_known_refuses_bad_flags(flags, words):
    nights([100, 80])
    assert words in runner(*KNOWN, *flags, status=2).stderr


def test_an_acceptance_keeps_its_reason_and_a_trial_cannot_be_accepted():
    nights([100, 80])
    runner("baseline", "accept", "--reason", "safer rounding")
    assert runner_json("baseline")["baselines"][0]["reason"] == "accept: safer rounding"
    nights([80.2, 80.2])
    assert not verdict(night({"c/s/a": 60})).onset.standing
    nights([50], trial=True)
    assert "is a trial" in runner("baseline", "accept", status=2).stderr
    assert "trial" in runner_json("history")["runs"][-1]["notes"]


@pytest.mark.parametrize(
    ("names", "case"),
    [
        (("c/s", "c/t"), "c/t/a"),
        (("s", "t"), "c/t/a"),
        (("c.yaml", "d.yaml"), "d/s/a"),
        (("c/s/a", "c/s/b"), "c/s/b"),
    ],
)
def test_a_rename_carries_a_standing_regression_over(names, case):
    assert nights([100, 50]) == [0, 3]
    nights([50] * 3, case)
    assert "in 2 run(s)" in runner("history", "rename", *names).stderr
    judged = night({case: 50})
    assert (judged.exit_status, verdict(judged).baseline, judged.check.missing) == (3, 100, ())
    assert verdict(judged).onset.standing


def test_pins_and_comparisons_follow_a_rename():
    pinned = night({"c/s/a": 110})
    runner("baseline", "pin", "--filter", "a")
    runner("history", "rename", "c", "d")
    runner("history", "rename", "d/s", "d/t")
    assert verdict(night({"d/t/a": 100})).baseline == 110
    runner("compare", pinned.id, "latest", status=3)


@pytest.mark.parametrize(
    ("names", "words"),
    [
        (("cc", "d"), "did you mean"),
        (("c", "d/s"), "two configs"),
        (("c", ""), "two configs"),
        (("c", "c"), "both the old and the new"),
        (("c/s", "c/t"), "measured both"),
        (("s", "u"), "several configs"),
    ],
)
def test_a_rename_that_makes_no_sense_changes_nothing(names, words):
    journal = night({"c/s/a": 1, "c/t/a": 1, "e/s/a": 1}).folder / "journal.jsonl"
    before = journal.read_bytes()
    assert words in runner("history", "rename", *names, status=2).stderr
    assert journal.read_bytes() == before


@pytest.mark.parametrize("copied_back_later", [False, True])
def test_a_copy_of_a_run_does_not_undo_unpin(copied_back_later):
    folder = night({"c/s/a": 100}).folder
    runner("baseline", "pin")
    shutil.copytree(folder, "copy/run" if copied_back_later else RESULTS / "copy" / folder.name)
    runner("baseline", "unpin")
    if copied_back_later:
        shutil.move("copy", RESULTS)
    assert "pinned" not in runner("baseline").stdout
    runner("baseline", "pin")
    assert "pinned" in runner("baseline").stdout


def test_a_run_dated_in_the_future_is_not_the_newest():
    nights([100] * 5)
    future = store(run_of([result_of("c/s/a")], -365))
    slow = night({"c/s/a": 50})
    assert find_run("latest", RESULTS) == slow.folder
    assert "in the future" in runner("baseline", "accept", future, status=2).stderr
    runner("baseline", "accept")
    assert nights([50]) == [0]


def test_prune_keeps_what_a_standing_drift_is_judged_by():
    nights([100] * 10 + [100 - 0.04 * number for number in range(45)])
    assert nights([97.5] * 3) == [3] * 3
    night({"c/s/a": 97.5}, tolerance=50, sets=["x=1"])
    prune(keep=2)
    assert nights([97.5]) == [3]


def test_prune_keeps_a_missing_series_missing():
    night({"c/s/a": 100, "c/s/b": 100})
    nights([100] * 4)
    assert len(prune(keep=1)) == 3
    assert nights([100]) == [1]


@pytest.mark.parametrize("flags", [{"sets": ["x=1"]}, {"filters": ["a"]}, {"trial": True}])
def test_looks_and_trials_push_no_night_out(flags):
    kept = [night({"c/s/a": 100, "c/s/b": 100}).folder for _ in range(2)]
    nights([100] * 3, check=False, **flags)
    assert len(prune(keep=2)) == 1 and all(folder.exists() for folder in kept)


def test_prune_deletes_what_a_killed_prune_left():
    doomed = night({"c/s/a": 100}).folder.rename(RESULTS / ".pruned-earlier")
    nights([100])
    assert not prune(keep=1) and not doomed.exists()
