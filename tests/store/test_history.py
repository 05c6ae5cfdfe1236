"""The index, `runner history` and `runner compare`, on synthetic runs."""

import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from runner.errors import UsageError
from runner.model import Metric
from runner.store.folders import find_run
from runner.store.history import History
from runner.store.index import INDEX
from runner.store.journal import JOURNAL, Journal
from runner.workflow.compare import compare

from helpers.nights import RESULTS, configure, measure, result_of, run_of, seed, verdict
from support import runner, runner_json, store


def fill(*values, **more):
    return [store(run_of([result_of(value=v)], len(values) - age, **more)) for age, v in enumerate(values)]


def stored_values():
    with History(RESULTS) as history:
        return [trend.values.tolist() for trend in history.trends(history.entries())]


def execute(statement):
    with closing(sqlite3.connect(RESULTS / INDEX)) as database, database:
        database.execute(statement)


@pytest.mark.parametrize(
    "damage",
    [
        lambda index: index.unlink(),
        lambda index: index.write_text("not a database" * 100),
        lambda index: os.truncate(index, 5000),
        lambda index: (index.unlink(), index.mkdir()),  # as good as a folder that cannot be written
        lambda _: execute("UPDATE runs SET figures = zeroblob(18)"),
        lambda _: execute("UPDATE names SET listed = x'5b5d'"),
        lambda _: execute("UPDATE runs SET summary = '{'"),
        lambda _: execute("UPDATE runs SET summary = CAST(replace(summary, 'node', 'nude') AS BLOB)"),
        lambda _: execute("DROP TABLE runs"),
        lambda _: execute("ALTER TABLE runs DROP COLUMN figures"),
        lambda _: execute("DELETE FROM names"),
    ],
)
def test_a_damaged_index_is_rebuilt(damage):
    fill(1, 2, 3)
    assert stored_values() == [[1, 2, 3]]
    damage(RESULTS / INDEX)
    with History(RESULTS) as history:
        assert len(history.entries(machine="node")) == 3
    assert stored_values() == [[1, 2, 3]]


def test_the_index_follows_the_folders():
    first, second, _ = fill(1, 2, 3)
    stored_values()
    shutil.rmtree(first)
    shutil.copytree(second, RESULTS / "backup" / second.name)
    store(run_of([result_of(value=7)], 9, host="far"), Path("elsewhere"))
    with History(Path("elsewhere")):
        shutil.copytree("elsewhere", RESULTS, dirs_exist_ok=True)  # its index too, over ours
    store(run_of([result_of(value=8)], 8, host="far"), RESULTS / "far/results")
    assert sorted(stored_values()) == [[2, 3], [7, 8]]


@pytest.mark.parametrize(
    "line", ["{]", '{"type": "result", "result": 1}', '{"type": "baseline", "action": "pin"}', "[]"]
)
def test_a_damaged_journal_is_named_and_left_out(line):
    journal = fill(1, 2)[0] / JOURNAL
    journal.write_text(journal.read_text() + line + "\n")
    with History(RESULTS) as history:
        assert len(history.entries()) == 1 and str(journal) in history.unreadable[0]


def test_many_may_open_it_at_once():
    fill(*range(1, 21))
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(lambda _: stored_values(), range(6))) == [[list(range(1, 21))]] * 6


def test_runs_and_series_are_listed():
    fill(1, 2, labels={"commit": "a"})
    store(run_of([result_of(value=3), result_of("c/t/n=1", 9)], driver="590", labels={"commit": "b"}))
    runs = runner_json("history", "--label", "commit=a", "list")["runs"]
    assert [each["cases"] for each in runs] == [{"passed": 1}] * 2
    (series,) = runner_json("history", "series", "s", "--last", "2")["series"]
    assert [(point["value"], point["driver"]) for point in series["points"]] == [(2, "580"), (3, "590")]
    assert "commit=b" in runner("history", "--config", "configs/c.yaml").stdout
    assert "did you mean 'node'" in runner("history", "--machine", "nod", status=2).stderr
    assert "c/t/n=1: gflops (GFLOP/s) on node" in runner("history", "series", "n=1").stdout
    assert "did you mean 'gflops'" in runner("history", "series", "s", "--metric", "gflop", status=2).stderr


def test_prune_keeps_what_it_must():
    pinned, live, old, recent, last = fill(1, 2, 3, 4, 5)
    other = store(run_of([result_of()], 99, host="far"))
    runner("baseline", "pin", pinned)
    runner("history", "prune", status=2)
    runner("history", "prune", "--keep", "1", "--dry-run")
    with Journal(live):
        gone = runner_json("history", "prune", "--keep", "1", "--older-than", "3")["runs"]
    assert [each["run"] for each in gone] == [old.name]
    assert {path for path in RESULTS.iterdir() if path.is_dir()} == {pinned, live, recent, last, other}


def test_prune_does_not_launder_a_regression():
    configure()
    seed([100] * 33)
    measure(80)
    for _ in range(2):
        measure(80, check=False)
    assert len(runner_json("history", "prune", "--keep", "1")["runs"]) == 4
    assert measure(80).exit_status == 3


def test_quick_looks_and_broken_runs_do_not_push_the_nights_out():
    old, night = fill(1, 2)
    store(run_of([result_of()], 0.5, request={"filters": ["n=1"]}))
    store(replace(run_of([result_of()], 0.4), finished=None))
    assert [each["run"] for each in runner_json("history", "prune", "--keep=1")["runs"]] == [old.name]
    assert night.exists()


def test_the_ways_to_name_a_run():
    first, second, third = fill(1, 2, 3)
    renamed = first.rename(RESULTS / "the good one")
    names = ["latest", "latest~1", "latest~2", second.name[:8], first.name, "the good one", str(second)]
    assert [find_run(name, RESULTS) for name in names] == [
        third,
        second,
        renamed,
        second,
        renamed,
        renamed,
        second,
    ]
    for name, words in [
        ("latest~3", "it holds 3"),
        ("2", "3 begin so"),
        ("", "no run"),
        ("x" * 999, "no run"),
    ]:
        with pytest.raises(UsageError, match=words):
            find_run(name, RESULTS)


def blas(case, rate, **more):
    triple = [("gflops", rate, "higher"), ("bandwidth", 4 * rate, "higher"), ("time", 1 / rate, "lower")]
    return result_of(
        case, metrics=tuple(Metric(name, value, "u", way) for name, value, way in triple), **more
    )


def test_compare_sorts_counts_each_case_once_and_tells_what_differed():
    before = [blas("c/s/a", 100), result_of("c/s/b"), result_of("c/t/a"), result_of("c/t/gone")]
    after = [blas("c/s/a", 50), result_of("c/s/b", 200), result_of("c/t/a", 101), result_of("c/t/new")]
    first = store(run_of(before, 1))
    second = store(run_of([replace(each, device="GPU-9") for each in after], host="other", driver="590"))
    judged = compare(first, second, RESULTS)
    assert [(c.result.id, c.verdict.change_percent) for c in judged.changes()] == [
        ("c/s/b", 100),
        ("c/s/a", -50),
        ("c/t/a", 1),
    ]
    assert [(suite.suite, suite.change_percent) for suite in judged.check.suites] == [("s", 0), ("t", 1)]
    assert [each.id for each in judged.check.missing] == ["c/t/gone"]
    assert {"machine", "device driver"} <= {each.what for each in judged.check.differences}
    table = runner("compare", first.name, "latest", status=3).stdout
    assert table.index("c/s/b") < table.index("c/s/a") and "590" in table
    runner("compare", first, second, "--tolerance", "60%")


def test_compare_knows_noise_intervals_and_methods():
    noisy = fill(100, 108, 93, 106, 95, 100, 92)
    assert verdict(compare(*noisy[-2:], RESULTS)).outcome == "inconclusive"
    loose = [
        result_of("d/s/a", metrics=(Metric("x", v, "", "higher", {}, (v - 9, v + 9)),)) for v in (100, 90)
    ]
    first, second = (store(run_of([result], 20 - age)) for age, result in enumerate(loose))
    vague = compare(first, second, RESULTS)
    assert "overlap" in verdict(vague).reason and verdict(vague).too_noisy and vague.exit_status == 1
    fixed = store(run_of([result_of(value=50, method={"timing": "fixed"})]))
    unlike = compare(noisy[0], fixed, RESULTS)
    assert (verdict(unlike).outcome, unlike.exit_status) == ("inconclusive", 1)
    assert compare(first, fixed, RESULTS).check.problems


def test_tuned_kernels_have_their_own_mean():
    def night(age, tuned):
        return store(run_of([result_of(), result_of("c/s/impl=tuned", tuned, params={"impl": "tuned"})], age))

    means = compare(night(2, 100), night(1, 150), RESULTS).check.suites
    assert {mean.suite: mean.change_percent for mean in means} == {"s": 0, "s (tuned)": 50}
