"""Runs that are killed, resumed or crowded."""

import codecs
import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from support import RUNNER, program, runner, runner_json, start_runner, wait_for, write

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


def test_a_journal_as_an_editor_saves_it():
    config(3, 0.02)
    runner(*RUN)
    before, (first, _, *rest) = runner_json("show", "latest"), lines()
    journal().write_bytes(codecs.BOM_UTF8 + b"\r\n\r\n".join(line.strip() for line in lines()))
    assert runner_json("show", "latest") == before
    journal().write_bytes(b"".join([first, *rest]).strip())  # as after deleting a damaged line
    runner("baseline", "pin")
    assert runner_json("show", "latest")["run"]["finished"] is None
    assert runner_json("run", "--resume=latest")["results"][:2] == before["results"][1:]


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
        (b'"higher"', b'"up"', "metrics[0].better"),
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


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_a_reader_that_has_gone_changes_nothing(stream):
    config(2, 0.02)
    process = start_runner(*RUN)
    getattr(process, stream).close()
    other = process.stderr if stream == "stdout" else process.stdout
    assert "rror" not in other.read() and process.wait() == 0


@pytest.mark.parametrize(
    ("streams", "status"),
    [(">&-", 0), ("2>&-", 0), ("<&- >&- 2>&-", 0), ("2>/dev/full", 0), (">/dev/full", 1)],
)
def test_closed_and_full_streams_cost_no_result(streams, status):
    config(2, 0.02)
    command = ["sh", "-c", f'exec "$@" {streams}', "sh", *RUNNER, *RUN, "--format=json"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == status and "Traceback" not in done.stderr and "Exception" not in done.stderr
    stored = runner_json("show", "latest")
    assert stored["run"]["finished"] and (not done.stdout or json.loads(done.stdout) == stored)


def test_a_read_only_results_folder_can_be_read_but_not_added_to():
    config(1, 0.02)
    for _ in range(2):
        runner(*RUN)
    subprocess.run(["chmod", "-R", "a-w", "results"], check=True)
    bound = [program("setpriv"), "--bounding-set=-dac_override"] if os.geteuid() == 0 else []

    def attempt(*arguments):
        done = subprocess.run([*bound, *RUNNER, *arguments], capture_output=True, text=True)
        return done.returncode, "Permission denied" in done.stderr

    for reading in (
        ["history"],
        ["baseline"],
        ["compare", "latest~1", "latest", "--tolerance=99"],
        ["upload"],
    ):
        assert attempt(*reading) == (0, False)
    for writing in (
        RUN,
        ["run", "--resume=latest"],
        ["baseline", "accept"],
        ["history", "prune", "--keep=1"],
    ):
        assert attempt(*writing) == (2, True)


def test_runs_on_two_devices_share_a_results_folder(tmp_path):
    config(3, 0.02)
    processes = []
    for name in "abc":  # with locks of their own, as on other devices
        (tmp_path / name).mkdir()
        processes.append(
            start_runner(
                *RUN, "--check", "--set=defaults.tolerance_percent=99", env={"RUNNER_LOCK_DIR": name}
            )
        )
    assert [(each.communicate(), each.returncode)[1] for each in processes] == [0, 0, 0]
    assert [run["cases"] for run in runner_json("history")["runs"]] == [{"passed": 3}] * 3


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
