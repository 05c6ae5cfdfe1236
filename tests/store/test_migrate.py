"""Release 0.1.0 stored these runs, before settings were part of a series."""

import shutil
from dataclasses import replace
from pathlib import Path

from runner.store.folders import run_folders
from runner.store.journal import read_run
from runner.store.series import series_of

from helpers.nights import STORED
from support import runner


def test_the_series_of_suites_with_settings_go_on():
    (folder,) = run_folders(shutil.copytree(STORED.with_name("format-1-settings"), Path("old")))
    before = {path: path.read_bytes() for path in folder.rglob("*.json*")}
    runner("run", STORED.with_name("settings.yaml"), "--family=cpu", "--machine=pool")
    old, (new,) = read_run(folder), map(read_run, run_folders(Path("results")))
    new = replace(new, environment=old.environment)  # the CPU's name is part of a series
    stored, measured = ({each.id: set(series_of(run, each)) for each in run.results} for run in (old, new))
    assert len(stored) == 4 and all(stored[case] <= measured[case] for case in stored)
    assert old.results[0].method["min_time"] == 0.02 and old.results[2].metrics[0].better == "none"
    assert old.is_night  # although it was given --set
    assert before == {path: path.read_bytes() for path in before}
