"""The parts of a fleet run that need no Slurm."""

import os
from pathlib import Path

import pytest

from runner.errors import UsageError
from runner.fleet import slurm
from runner.fleet.folder import create_fleet
from runner.fleet.slurm_options import SlurmOptions
from runner.store.journal import JOURNAL
from runner.workflow import fleet as workflow
from runner.workflow.run import Observer
from runner.workflow.selection import Selection

from helpers.nights import RESULTS, configure


def test_collecting_in_a_folder_that_cannot_be_written_ends_at_once(monkeypatch):
    fleet, real_open = create_fleet(RESULTS, {}, SlurmOptions(), ["n1"]), Path.open

    def read_only(path, mode="r", **options):  # permissions would not bind root
        if path.name == JOURNAL and "a" in mode:
            raise PermissionError(13, "Permission denied")
        return real_open(path, mode, **options)

    monkeypatch.setattr(Path, "open", read_only)
    with pytest.raises(UsageError, match=r"Permission denied\. `runner fleet judge"):
        workflow.collect(fleet, print)
    workflow.collect(fleet, print, wait=False)


def test_a_secret_in_set_reaches_the_nodes_and_is_not_stored(monkeypatch):
    configure()
    monkeypatch.setenv("HF_TOKEN", "")
    monkeypatch.setattr(slurm, "slots", lambda: [slurm.Slot("n1", "p", True, "idle", 0, None, "none")])
    selection = Selection(["mine.json"], family="cpu", sets=["suites.s.env.HF_TOKEN=s3cr3t-one"])
    fleet = workflow.prepare(selection, SlurmOptions(), RESULTS, print)
    assert os.environ["HF_TOKEN"] == "s3cr3t-one"
    workflow.run_node(fleet, "n1", Observer())
    assert "HF_TOKEN=s3cr3t-one" in Path("environment").read_text()
    assert not any(b"s3cr3t" in path.read_bytes() for path in RESULTS.rglob("*") if path.is_file())
