"""Nothing that a program starts outlives its case."""

import json
import signal
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from runner.execute import processes
from runner.execute.launch import Invocation

from helpers.standins import config, install, run
from support import start_runner, wait_for

# A child in a session of its own, orphaned at once, which ignores SIGTERM as its parent does.
STUBBORN = """
import signal
signal.signal(signal.SIGTERM, signal.SIG_IGN)
reader, writer = os.pipe()
if not os.fork():
    os.setsid()
    if not os.fork():
        os.write(writer, str(os.getpid()).encode())
        time.sleep(100)
    os._exit(0)
with open("pids.new", "w") as file:
    json.dump([os.getpid(), int(os.read(reader, 20))], file)
os.rename("pids.new", "pids")
time.sleep(float(args[0]))
"""


def alive():
    def runs(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(runs, json.loads(Path("pids").read_text())))


@pytest.mark.parametrize(("seconds", "status"), [(100, "timeout"), (0, "passed")])
def test_the_whole_tree_ends_with_the_case(seconds, status):
    suite = {"command": [str(install("bench", STUBBORN)), str(seconds)], "timeout": 5}
    (result,) = run(config(s=suite), status=int(status != "passed"))
    assert (result["status"], alive()) == (status, [])


@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)]
)
def test_the_whole_tree_ends_with_the_run(number, status):
    suites = {"quick": {"command": ["true"]}, "slow": {"command": [str(install("bench", STUBBORN)), "100"]}}
    with start_runner("run", config(**suites)) as process:
        wait_for(Path("pids").exists)
        process.send_signal(number)
        assert process.wait(30) == status
        wait_for(lambda: not alive(), seconds=20)
    (folder,) = Path("results").glob("*/journal.jsonl")
    kept = [json.loads(line) for line in folder.read_text().splitlines()]
    assert [record["result"]["suite"] for record in kept if record["type"] == "result"] == ["quick"]


def test_a_script_that_kills_its_group_spares_the_run():
    suites = {"a": {"command": ["sh", "-c", "kill -9 0"]}, "b": {"command": ["true"]}}
    assert [result["status"] for result in run(config(**suites), status=1)] == ["failed", "passed"]


def test_output_reaches_the_disk_while_the_program_runs():
    script = "echo early; until [ -e seen ]; do sleep 0.05; done"
    with start_runner("run", config(s={"command": ["sh", "-c", script]})) as process:
        wait_for(lambda: any(log.read_text() == "early\n" for log in Path("results").glob("*/logs/*")))
        Path("seen").touch()
        assert process.wait(30) == 0


def test_endless_output_is_stopped_and_leaves_a_small_log(monkeypatch):
    monkeypatch.setattr(processes, "MAX_LOG_BYTES", 2**24)
    with closing(processes.Processes()) as running:
        running.start(
            Invocation(["yes"], {}, Path(), "yes"), log := Path("yes.log").absolute(), time.monotonic() + 60
        )
        assert "its output is longer than the limit" in running.wait().problem
    assert log.read_bytes() == b"y\n" * 2**19
