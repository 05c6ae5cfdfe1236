"""`setup`, `teardown` and `results_file`, with real processes."""

import signal
import sys
from pathlib import Path

import psutil
import pytest

from helpers.standins import config, figures, run
from support import runner, start_runner, wait_for, write

RATE = {"gflops": {"better": "higher"}}
SERVER = """
    import os, socket
    server = socket.create_server(("127.0.0.1", 0))
    open("address", "w").write(f"{server.getsockname()[1]} {os.getpid()}")
    print("listening", flush=True)
    while True:
        with server.accept()[0] as client:
            client.sendall(b"gflops\\n12.5\\n")
"""
CLIENT = """
    import socket
    print(socket.create_connection(("127.0.0.1", open("address").read().split()[0])).recv(99).decode())
"""


def sh(script):
    return ["sh", "-c", script]


def server_is_gone():
    return not psutil.pid_exists(int(Path("address").read_text().split()[1]))


@pytest.mark.parametrize("ending", ["", "&"], ids=["foreground", "background"])
def test_a_server_lives_from_setup_until_after_teardown(ending):
    write("server.py", SERVER)
    client = [sys.executable, str(write("client.py", CLIENT))]
    suite = {"setup": sh(f"{sys.executable} server.py {ending}"), "setup_ready": "^listening", "repeats": 2}
    (result,) = run(config(s=suite | {"command": client, "teardown": client, "metrics": RATE}))
    assert figures(result) == {"gflops": 12.5} and server_is_gone()


@pytest.mark.parametrize(
    ("keys", "reason", "steps"),
    [
        ({}, None, "up 3\nrun\ndown\n"),
        ({"setup": sh("echo no disk; exit 4")}, "setup exited with status 4: no disk", "down\n"),
        ({"setup": ["sleep", "60"], "timeout": 0.3}, "needs setup_ready", "down\n"),
        ({"setup_ready": "never", "timeout": 0.5}, "printed no line that matches 'never'", "up 3\ndown\n"),
        ({"command": ["sleep", "60"], "timeout": 1}, "no result within 1 s", "up 3\ndown\n"),
        ({"teardown": ["false"]}, "teardown exited with status 1", "up 3\nrun\n"),
    ],
)
def test_teardown_runs_whatever_happens(keys, reason, steps):
    words = {"setup": "up {{ n }}", "command": "run", "teardown": "down"}
    suite = {key: sh(f"echo {word} >> steps") for key, word in words.items()} | {"matrix": {"n": 3}}
    (result,) = run(config(s=suite | keys), status=int(bool(reason)))
    assert Path("steps").read_text() == steps
    assert not reason or reason in result["reason"]


def test_an_interrupted_run_tears_down():
    write("server.py", SERVER)
    suite = {
        "setup": [sys.executable, "server.py"],
        "setup_ready": "listening",
        "teardown": ["touch", "down"],
    }
    with start_runner("run", config(s=suite | {"command": sh("touch started; sleep 60")})) as process:
        wait_for(Path("started").exists)
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=30)
    assert Path("down").exists() and server_is_gone()


def test_a_missing_setup_program_stops_the_run():
    suite = {"command": ["true"], "setup": ["no-such-server"]}
    assert "cannot run no-such-server" in runner("run", config(s=suite), status=2).stderr


def test_results_come_from_the_file_and_messages_from_the_output():
    suite = {"results_file": "out{{ n }}.csv", "metrics": RATE, "matrix": {"n": [1, 2]}, "repeats": 3}
    script = r"printf 'gflops\n{{ n }}\n' > out{{ n }}.csv; printf 'gflops\n99\nstep {{ n }}\n'"
    first, second = run(config(s=suite | {"command": sh(script), "fail_on": ["step 2"]}), status=1)
    assert (first["status"], figures(first)) == ("passed", {"gflops": 1})
    assert second["reason"] == "the program said: step 2"
    assert {path.read_text() for path in Path("results").glob("*/logs/*n=1*.results")} == {"gflops\n1\n"}


def test_results_of_an_earlier_start_are_never_read():
    scripts = {"stale": "true", "appended": "echo 7 >> appended.csv", "absent": "rm absent.csv"}
    suites = {
        name: {
            "command": sh(script),
            "results_file": str(write(f"{name}.csv", "gflops\n5\n")),
            "metrics": RATE,
        }
        for name, script in scripts.items()
    }
    stale, appended, absent = run(config(**suites), status=1)
    assert "an older one" in stale["reason"] and "older results" in appended["reason"]
    assert "did not write absent.csv" in absent["reason"]
    assert not stale["metrics"] and not appended["metrics"]
