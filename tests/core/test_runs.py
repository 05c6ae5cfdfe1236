"""Runs that are killed, resumed or crowded."""

import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from support import RUNNER, runner, runner_json, start_runner, wait_for, write

RUN = ("run", "c.yaml", "--backend=cpu")


def config(count=12, seconds=0.1):
    suites = {"d": {"benchmark": "dot", "max_time": seconds, "matrix": {"n": {"from": 1, "to": count}}}}
    write("c.yaml", json.dumps({"suites": suites}))


def journal():
    return next(Path("results").glob("[!.]*/journal.jsonl"), None)


def lines():
    return journal().read_bytes().splitlines(keepends=True) if journal() else []


def started(results=3):
    process = start_runner(*RUN)
    wait_for(lambda: len(lines()) > results)
    return process


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    ("how", "status"), [(signal.SIGKILL, -9), (signal.SIGTERM, 143), (signal.SIGINT, 130)]
)
def test_a_killed_run_resumes_without_loss_or_repeat(how, status):
    config()
    process = started()
    workers = psutil.Process(process.pid).children()
    process.send_signal(how)
    assert "Traceback" not in process.communicate()[1] and process.returncode == status
    wait_for(lambda: workers and all(map(gone, workers)))
    before = runner_json("show", "latest")
    assert 3 <= len(before["results"]) < 12 and before["run"]["finished"] is None

    after = runner_json(*RUN, "--resume", before["run"]["id"])
    assert after["results"][: len(before["results"])] == before["results"]
    assert [result["params"]["n"] for result in after["results"]] == list(range(1, 13))
    assert after["run"]["finished"]


def test_a_torn_line_is_measured_again_from_anywhere(monkeypatch):
    config(3, 0.02)
    runner(*RUN)
    folder, whole = journal().parent.absolute(), lines()
    journal().write_bytes(b"".join(whole[:2]) + whole[2][:40])
    assert "2 of 3 cases did not run" in runner("show", folder).stdout
    monkeypatch.chdir("/")
    assert [result["params"]["n"] for result in runner_json("run", "--resume", folder)["results"]] == [
        1,
        2,
        3,
    ]


def test_a_changed_config_cannot_be_resumed():
    config(3, 0.02)
    runner(*RUN)
    before = lines()
    config(4, 0.02)
    assert "suite c/d has changed" in runner(*RUN, "--resume=latest", status=2).stderr
    assert lines() == before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"format_version": 1', b'"format_version": 99', "upgrade runner"),
        (b'"metrics"', b"", "jsonl:2: damaged"),
    ],
)
def test_a_journal_that_cannot_be_trusted_is_refused(old, new, message):
    config(1, 0.02)
    runner(*RUN)
    journal().write_bytes(journal().read_bytes().replace(old, new))
    assert message in runner("show", "latest", status=2).stderr


def test_two_runs_never_measure_at_once():
    config()
    first = started(1)
    first.send_signal(signal.SIGSTOP)
    second = start_runner(*RUN, "--format=json")
    try:
        assert "Waiting for another run" in second.stderr.readline()
    finally:
        first.send_signal(signal.SIGCONT)
    first.communicate()
    later = json.loads(second.communicate()[0])
    earlier = runner_json("show", min(Path("results").glob("2*")))
    assert earlier["run"]["finished"] <= later["results"][0]["started"]


def test_an_unwritable_results_folder_is_refused_before_measuring():
    config()
    assert "cannot write results" in runner(*RUN, "--results=c.yaml/below", status=2).stderr


def test_a_full_disk_keeps_what_was_written():
    config(12, 0.02)
    done = subprocess.run(["prlimit", "--fsize=6000", *RUNNER, *RUN], capture_output=True, text=True)
    assert done.returncode == 1 and "journal.jsonl: File too large" in done.stderr
    assert len(runner_json("run", "--resume=latest")["results"]) == 12


def test_a_closed_stdout_changes_nothing():
    config(2, 0.02)
    process = start_runner(*RUN)
    process.stdout.close()
    assert "rror" not in process.stderr.read() and process.wait() == 0


def test_a_terminal_gets_a_bar_and_a_log_gets_lines():
    config(4)
    assert "[4/4] passed c/d/n=4" in runner(*RUN).stderr
    screen, terminal = pty.openpty()
    subprocess.run(["stty", "cols", "100", "rows", "20"], stdin=terminal, check=True)
    subprocess.run([*RUNNER, *RUN], stdout=subprocess.DEVNULL, stderr=terminal, check=True)
    shown = os.read(screen, 65536).decode()
    assert " left" in shown and "[4/4]" not in shown


def test_devices_lists_the_cpu_and_its_back_end():
    devices = runner_json("devices")["devices"]
    assert "cpu" in next(device for device in devices if device["vendor"] == "cpu")["backends"]
