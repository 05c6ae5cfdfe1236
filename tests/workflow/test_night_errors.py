"""Nights that cannot start."""

import json
from pathlib import Path

import pytest

from runner.workflow import report
from runner.workflow.nightly import Night
from runner.workflow.run import Observer, RunOptions
from runner.workflow.selection import Selection

from helpers.nights import RESULTS, configure, latest
from support import runner, write

NIGHT = ("nightly", "mine.json", "--family", "cpu")
HOOK = "RUNNER_WEBHOOK_URL"


def header():
    return (RESULTS / "report.html").read_text().split("<h1>")[1].split("</header>")[0]


@pytest.mark.parametrize(
    ("flags", "env", "cause"),
    [
        (["--set", "suites.s.bogus=1"], {}, "bogus"),
        (["--bin-dir", "gone"], {}, "gone"),
        (["--env-file", "gone.env"], {}, "gone.env"),
        (["--device", "GPU-0000"], {}, "no such device"),
        (["--format", "junit=gone/x.xml"], {}, "x.xml"),
        ([], {"RUNNER_UPLOAD_URL": "nowhere"}, "RUNNER_UPLOAD_URL"),
        ([], {"RUNNER_UPLOAD_TIMEOUT": "soon"}, "RUNNER_UPLOAD_TIMEOUT"),
    ],
)
def test_the_night_is_recorded_reported_and_sent_until_a_good_one_follows(serve, flags, env, cause):
    configure()
    hook = serve(HOOK)
    runner(*NIGHT, *flags, env=env, status=2)
    (notice,) = [json.loads(request.body) for request in hook.accepted]
    assert notice["status"] == "error" and cause in notice["text"]
    assert (latest().exit_status, latest().results, latest().check.problems) == (
        1,
        (),
        (*notice["problems"],),
    )
    assert header().startswith("A night could not run") and cause in header()
    runner(*NIGHT)
    assert header().startswith("Nothing failed") and len(hook.accepted) == 1


def test_the_webhook_is_found_on_a_sound_line_of_a_bad_env_file(serve):
    configure()
    hook = serve(None)
    write("keys.env", f"oops here\n{HOOK}={hook.url}\n")
    runner(*NIGHT, "--env-file", "gone.env", "--env-file", "keys.env", status=2)
    assert len(hook.accepted) == 1


def test_no_secret_is_stored_or_sent(serve):
    configure()
    hook = serve(HOOK)
    sets = ["--set", "suites.typo.env.HF_TOKEN=s3cr3t-one", "--set", "suites.s.bogus={MY_TOKEN: s3cr3t-two}"]
    runner(*NIGHT, *sets, status=2)
    stored = b"".join(path.read_bytes() for path in RESULTS.rglob("*") if path.is_file())
    assert b"typo" in stored and b"s3cr3t" not in stored + hook.accepted[0].body


def test_the_record_opens_like_any_run():
    runner(*NIGHT, status=2)
    for name in ("table", "json", "csv", "junit", "markdown", "prometheus", "html"):
        shown = runner("show", "latest", "--format", name).stdout
        assert "no such file" in shown or name in ("csv", "prometheus")
    assert latest().id in runner("history", "--format", "json").stdout


def test_a_red_night_never_leaves_a_green_report(monkeypatch):
    write(RESULTS / "report.html", "<h1>Nothing failed</header>")
    monkeypatch.setattr(report, "write_report", lambda _: Path("gone/x").read_text())
    night = Night(RESULTS, Observer(), 60, uploading=True)
    with pytest.raises(KeyError), night.reporting_errors(Selection(["c"]), RunOptions(), lambda: None):
        raise KeyError("a bug")
    assert header().startswith("A night could not run") and "KeyError" in header()
