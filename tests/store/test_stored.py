"""What earlier releases stored must open. Never make stored/format-1 anew: add a folder for a new format."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import jsonschema
import pytest

from runner.store.folders import run_folders
from runner.store.history import History
from runner.store.journal import JOURNAL, read_run
from runner.workflow.check import review

from helpers.nights import RESULTS, STORED
from support import ROOT, runner, runner_json, write


@pytest.fixture(autouse=True)
def folders():
    return run_folders(shutil.copytree(STORED, RESULTS))


def test_the_runs_read_as_they_were_written(folders):
    runs = list(map(read_run, folders))
    assert [(run.exit_status, bool(run.finished), bool(run.check)) for run in runs] == [
        (0, True, False),
        (0, True, True),
        (3, True, True),
        (1, True, True),
        (1, False, False),
    ]
    document = runner_json("show", folders[2])
    jsonschema.validate(document, json.loads((ROOT / "schemas/results.schema.json").read_text()))
    run, (slow, _, dot, skipped) = document["run"], document["results"]
    assert (run["host"], run["machine"], run["labels"]) == ("node1", "pool", {"commit": "5e6f"})
    verdict = slow["metrics"][0]["verdict"]
    assert (verdict["outcome"], verdict["baseline"], verdict["figures"]) == ("regressed", 100, [80, 80, 80])
    assert (folders[2] / slow["log"]).read_text() == "gflops\n80\n" and skipped["reason"] == "not needed yet"
    # No key that was stored is lost on the way.
    stored = json.loads((folders[2] / JOURNAL).read_text().splitlines()[3])["result"]
    assert [metric.pop("verdict")["outcome"] for metric in dot["metrics"]] == ["same"] * 3
    assert dot == stored


def test_the_decisions_and_tolerances_stand(folders):
    a, b, dot, *_ = runner_json("baseline", "show", folders[2])["baselines"]
    assert (a["baseline"], a["runs"], a["from"]) == (
        80,
        2,
        f"the history since accepted run {folders[2].name}",
    )
    assert (b["baseline"], b["from"]) == (200, f"pinned run {folders[0].name}")
    assert dot["threshold_percent"] == 99


def test_a_run_of_today_continues_the_series(folders):
    """So neither a case's id nor its `method` may change unless what is measured does."""
    write("a", "80")
    write("b", "200")
    flags = ("--family=cpu", "--machine=pool", "--results=today")
    runner("run", STORED.with_name("sample.yaml"), *flags, env={"FIGURES": str(Path.cwd())})
    (today,) = map(read_run, run_folders(Path("today")))
    on_that_cpu = replace(today, environment=read_run(folders[0]).environment, started="9")
    with History(RESULTS) as history:
        outcomes = [result.outcome for result in review(on_that_cpu, history).results]
    assert outcomes[:2] == ["same", "same"] and outcomes[2] not in ("new", None)


def test_a_waiting_upload_is_delivered(folders, serve):
    server = serve("RUNNER_UPLOAD_URL")
    runner("upload")
    assert json.loads(server.accepted[0].body) == runner_json("show", folders[3])


def test_keys_and_records_that_a_later_release_adds_are_passed_over(folders):
    before, journal = read_run(folders[2]), folders[2] / JOURNAL
    text = (
        journal.read_text()
        .replace('"unit"', '"later": [1], "unit"')
        .replace('"planned"', '"more": {}, "planned"')
    )
    journal.write_text(text + '{"type": "later", "result": 1}\n')
    assert read_run(folders[2]) == before
