"""`runner nightly`, and installing it. Stand-ins take the place of crontab, systemctl and loginctl."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import yaml

from runner.cli import build_parser
from runner.devices.sysfs import cpu_device
from runner.errors import UsageError
from runner.execute.locks import holding
from runner.workflow import env_file
from runner.workflow.install.cron import _quote

from helpers.nights import RESULTS, calls, configure, figures, latest, seed, verdict
from support import ROOT, program, runner, start_runner, wait_for, write

NIGHT = ("mine.json", "--family", "cpu")
HOOK = "RUNNER_WEBHOOK_URL"
KEY = "s3cr3t 'key'\\$x"


@pytest.fixture(autouse=True)
def scheduler(tmp_path, monkeypatch):
    """The folder of the stand-ins, which holds the crontab that they keep and a log of their calls."""
    folder = tmp_path / "bin"
    crontab = """
        #!/bin/sh
        table="$(dirname "$0")/table"
        [ -e "$table.broken" ] && { echo "crontab: permission denied" >&2; exit 1; }
        [ "$1" = - ] && exec cat > "$table"
        cat "$table" 2>/dev/null || { echo "no crontab for me" >&2; exit 1; }
    """
    write(folder / "crontab", crontab).chmod(0o755)
    for name in ("systemctl", "loginctl"):
        write(folder / name, '#!/bin/sh\necho "$@" >> "$(dirname "$0")/log"\n').chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:/usr/bin:/bin")
    return folder


@pytest.fixture
def awkward_folder(tmp_path, monkeypatch):
    folder = tmp_path / "100% of $my 'runs'"
    folder.mkdir()
    monkeypatch.chdir(folder)
    configure()
    return folder


def test_a_night_checks_uploads_reports_and_tells(serve):
    configure()
    seed([100] * 5)
    server, hook = serve("RUNNER_UPLOAD_URL", 401), serve(HOOK, path="/hook/t0ken")
    runner("nightly", *NIGHT)
    assert not server.accepted and not hook.requests and (RESULTS / "report.html").exists()
    figures(80)
    done = runner("nightly", *NIGHT, "--machine", "", "--label", "by=<!channel>", status=3)
    assert len(server.accepted) == 2 and "t0ken" not in done.stderr
    notice = json.loads(hook.accepted[0].body)
    assert (notice["status"], notice["regressed"]) == ("regressed", ["mine/s/n=a"])
    assert notice["text"].count("20.0% worse") == 1
    figures("crash")
    runner("nightly", *NIGHT, "--no-upload", "--machine", "<!channel>", status=1)
    assert (
        len(server.accepted) == 2 and "&lt;!channel&gt; failed" in json.loads(hook.accepted[1].body)["text"]
    )


def test_the_deadline_leaves_a_verdict_and_a_second_night_is_refused():
    configure(["a", "b", "c"])
    seed([100] * 5)
    figures("hang", case="b")
    figures(80)
    night = start_runner("nightly", *NIGHT, "--deadline", "10s")
    wait_for(lambda: "b" in calls())
    assert "still going" in runner("nightly", *NIGHT, status=2).stderr
    night.communicate(timeout=60)
    cut = latest()
    assert night.returncode == 1 and cut.check.missing == ()
    assert cut.check.problems[0] == "the deadline came with 2 of 3 cases still to do"
    assert verdict(cut).change_percent == -20
    figures(100, case="b")
    runner("run", "--resume", "latest", status=3)
    assert [result.outcome for result in latest().results] == ["regressed", "same", "same"]


def test_a_suspect_that_the_deadline_cuts_off_is_neither_green_nor_a_baseline():
    configure()
    seed([100])
    figures(80, "hang")
    runner("nightly", *NIGHT, "--deadline", "5", status=1)
    assert verdict(latest()).unconfirmed
    assert json.loads(runner("baseline", "--format=json").stdout)["baselines"][0]["runs"] == 1
    figures(80)
    runner("run", "--resume", "latest", status=3)


def test_a_night_that_is_told_to_stop_says_so_and_resumes_as_it_was_asked(serve):
    configure()
    server, hook = serve("RUNNER_UPLOAD_URL"), serve(HOOK)
    figures("hang")
    night = start_runner("nightly", *NIGHT, "--no-upload")
    wait_for(calls)
    night.terminate()
    night.communicate()
    assert night.returncode == 143 and "told to stop" in json.loads(hook.accepted[0].body)["text"]
    figures(100)
    runner("run", "--resume", "latest")
    assert latest().check and not server.requests


def test_a_night_that_cannot_run_tells_the_webhook(serve):
    configure()
    hook = serve(HOOK)
    with holding([cpu_device()], print):
        assert "deadline" in runner("nightly", *NIGHT, "--deadline", "2s", status=2).stderr
    runner("nightly", "mine.json", "--device", "GPU-0000", status=2)
    runner("nightly", *NIGHT, "--backends", "cupy,native", status=2)
    runner("nightly", *NIGHT, "--results", "mine.json/results", status=2)
    notices = [json.loads(request.body) for request in hook.accepted]
    assert [notice["status"] for notice in notices] == ["error"] * 4
    assert "no such device" in notices[1]["text"] and "pinned to cupy, native" in notices[2]["text"]


def as_cron_reads(command, unescape):
    """crontab(5): a bare % ends the command. Crons differ in which backslashes they then drop."""
    command = re.match(r"(?:\\.|[^%\\\n])*", command)[0]
    return re.sub(r"\\(.)", lambda match: match[1] if match[1] in unescape else match[0], command)


def under_cron(line, home):
    bare = {"HOME": str(home), "LOGNAME": "me", "PATH": "/usr/bin:/bin", "SHELL": "/bin/sh"}
    command = as_cron_reads(line.split(maxsplit=5)[5], "%\\")
    return subprocess.run(["/bin/sh", "-c", command], env=bare, cwd=home, capture_output=True, text=True)


@pytest.mark.parametrize("unescape", ["", "%", "%\\"])
def test_words_survive_any_cron(unescape):
    words = ["", "a b", "%", "50%%", "\\", "\\%", "\\\\", "'\"", "$(x) `y` #", "é~"]
    command = as_cron_reads(" ".join(["printf", _quote("%s\\n"), *map(_quote, words)]), unescape)
    assert subprocess.check_output(["/bin/sh", "-c", command], text=True).splitlines() == words


def test_the_cron_line_runs_in_a_bare_environment(awkward_folder, scheduler, serve, tmp_path):
    server, theirs = serve(None), b'MAILTO=""\n\n# caf\xe9\n5 4 * * * backup %d'
    (scheduler / "table").write_bytes(theirs)
    keys = {"RUNNER_UPLOAD_URL": server.url, "RUNNER_UPLOAD_KEY": KEY}
    runner("nightly", "install", *NIGHT, "--at", "1:00", "--results", "r 5%", env=keys)
    runner("nightly", "install", "--at", "03:30", *NIGHT, "--results", "r 5%", "--label", "rate=9%", env=keys)
    table = (scheduler / "table").read_bytes()
    assert table.startswith(theirs + b"\n") and b"s3cr3t" not in table
    (line,) = table[len(theirs) + 1 :].decode().splitlines()
    assert line.startswith("30 3 * * * ") and "--device cpu --backend native" in line
    (variables,) = (tmp_path / "config/runner").iterdir()
    assert variables.stat().st_mode & 0o777 == 0o600

    night = under_cron(line, tmp_path)
    assert (night.returncode, night.stdout, night.stderr) == (0, "", "")
    assert server.accepted[0].headers["Authorization"] == f"Bearer {KEY}"
    assert json.loads(server.accepted[0].body)["run"]["labels"] == {"rate": "9%"}
    figures(50)
    night = under_cron(line, tmp_path)
    assert night.returncode == 3 and "regressed" in night.stdout

    runner("nightly", "uninstall", "mine.json", "--results", "r 5%")
    assert (scheduler / "table").read_bytes() == theirs + b"\n" and not variables.exists()


def test_reinstalling_saves_only_what_is_set_now(tmp_path):
    configure()
    steering = dict.fromkeys(["ROCBLAS_LAYER", "HIPBLASLT_X", "HSA_XNACK", "CUBLASLT_X", "NCCL_ALGO"], "1")
    first = {"RUNNER_UPLOAD_URL": "http://127.0.0.1:9/a", "RUNNER_UPLOAD_KEY": KEY, "UNRELATED": "1"}
    runner("nightly", "install", *NIGHT, env=first | steering)
    (path,) = (tmp_path / "config/runner").iterdir()
    assert steering.items() <= env_file.read(path).items() and "UNRELATED" not in env_file.read(path)
    done = runner("nightly", "install", *NIGHT, env={"RUNNER_UPLOAD_URL": "http://127.0.0.1:9/b"})
    assert env_file.read(path).keys().isdisjoint([*steering, "RUNNER_UPLOAD_KEY"])
    assert "NCCL_ALGO, ROCBLAS_LAYER, RUNNER_UPLOAD_KEY" in done.stderr


def test_secrets_go_to_the_private_file_and_a_trial_stays_one(scheduler, tmp_path):
    configure(secrets=["LICENCE"])
    install = ("nightly", "install", *NIGHT, "--trial", "--set", "suites.s.env.HF_TOKEN=s3cr3t-one")
    assert "needs the secret LICENCE" in runner(*install, status=2).stderr
    env = {"LICENCE": "s3cr3t-two", "NCCL_AUTH_TOKEN": "s3cr3t-three"}
    printed = runner(*install, "--print", env=env)
    runner(*install, env=env)
    line = (scheduler / "table").read_text()
    assert "s3cr3t" not in line + printed.stdout + printed.stderr
    assert "HF_TOKEN, LICENCE, NCCL_AUTH_TOKEN" in printed.stderr
    assert under_cron(line, tmp_path).returncode == 0 and latest().is_trial
    assert {"HF_TOKEN=s3cr3t-one", "LICENCE=s3cr3t-two"} <= set(Path("environment").read_text().split())


def test_print_changes_nothing_and_its_line_runs(awkward_folder, scheduler, tmp_path):
    done = runner("nightly", "install", *NIGHT, "--print", env={"API_KEY": KEY})
    assert not (scheduler / "table").exists() and not (tmp_path / "config").exists()
    assert "s3cr3t" not in done.stdout + done.stderr
    assert under_cron(done.stdout, tmp_path).returncode == 0 and latest().check


def test_a_crontab_that_cannot_be_read_is_not_replaced(scheduler):
    configure()
    write(scheduler / "table", "theirs\n")
    write(scheduler / "table.broken", "")
    assert "permission denied" in runner("nightly", "install", *NIGHT, status=2).stderr
    assert (scheduler / "table").read_text() == "theirs\n"


def test_what_cron_cannot_carry_is_refused():
    configure()
    assert "control" in runner("nightly", "install", *NIGHT, "--label", "a=b\n* * * * * x", status=2).stderr
    assert "--systemd" in runner("nightly", "install", *NIGHT, "--label", "a=" + "b" * 999, status=2).stderr


def test_the_units_verify(awkward_folder, scheduler, tmp_path):
    install = ("nightly", "install", *NIGHT, "--name", "n", "--label", 'a=$HOME "5%h"')
    runner(*install)
    runner(*install, "--systemd", env={"API_KEY": KEY})
    assert (scheduler / "table").read_text() == ""
    assert "--user enable --now runner-nightly-n.timer" in (scheduler / "log").read_text()
    service, timer = sorted((tmp_path / "config/systemd/user").iterdir())
    assert "s3cr3t" not in service.read_text() and "OnCalendar=*-*-* 02:00:00" in timer.read_text()
    verify = [program("systemd-analyze"), "verify", service, timer]
    verified = subprocess.run(
        verify, capture_output=True, text=True, env=os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}
    )
    assert verified.returncode == 0 and not re.search(r"runner-nightly-n\.\w+:\d+:", verified.stderr)
    assert f"WorkingDirectory: {awkward_folder}\n" in verified.stdout
    # Its dump of the command is in the shell's spelling, and $$ becomes $ only at the start.
    command = shlex.split(re.search(r"Command Line: (.*)", verified.stdout)[1].replace("\\$", "$"))
    assert 'a=$$HOME "5%h"' in command
    runner("nightly", "uninstall", "--name", "n")
    assert not service.exists() and not timer.exists()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_env_files_as_people_write_them(encoding):
    path = Path("keys.env")
    path.write_bytes("export A=\"x y\"\r\n\r\n# note\r\nB = a#b$c=d  \r\nC='é' # why".encode(encoding))
    assert env_file.read(path) == {"A": "x y", "B": "a#b$c=d", "C": "é"}
    with pytest.raises(UsageError, match=r"keys.env:3: expected NAME=VALUE$"):
        env_file.read(write(path, "A=1\n\nAPI_KEY: s3cr3t\n"))


def test_the_workflow_example_calls_real_flags():
    (job,) = yaml.safe_load((ROOT / "docs/examples/github-actions.yml").read_text())["jobs"].values()
    (command,) = [step["run"] for step in job["steps"] if "runner nightly" in step.get("run", "")]
    arguments = build_parser("nightly").parse_args(shlex.split(command)[1:])
    assert arguments.machine and arguments.deadline < 60 * job["timeout-minutes"]
