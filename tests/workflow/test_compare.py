"""`runner compare` with filters, and runs that are named by a label."""

from helpers.nights import result_of, run_of
from support import runner, runner_json, store


def stored(days_ago, commit, second=100.0, **more):
    results = [result_of("c/s/n=1"), result_of("c/s/n=2", second)]
    return store(run_of(results, days_ago, labels={"commit": commit}, **more)).name


def test_a_filter_keeps_the_other_cases_out_of_the_verdict():
    stored(2, "4f2a01"), stored(1, "9c1e02", second=50)
    words = ("compare", "commit=4f2a", "commit=9c1e02")
    runner(*words, status=3)
    assert [each["id"] for each in runner_json(*words, "--filter", "n=1")["results"]] == ["c/s/n=1"]
    assert "matches no case" in runner(*words, "--filter", "n=3", status=2).stderr


def test_a_label_names_the_newest_run_that_is_no_trial():
    stored(4, "4f2a01"), stored(3, "4f2b02")
    newest = stored(2, "4f2a01")
    stored(1, "4f2a01", request={"trial": True})
    assert runner_json("show", "commit=4f2a")["run"]["id"] == newest
    for name, hint in [
        ("commit=4f2", "2 begin so"),
        ("commit=77", "choose from"),
        ("pr=1", "none has the label"),
    ]:
        assert hint in runner("show", name, status=2).stderr
