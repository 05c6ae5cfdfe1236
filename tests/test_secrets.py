"""No secret reaches a results folder. All of these are made up."""

from pathlib import Path

import pytest

from runner import read
from runner.secrets import Redactor, secrets_in
from runner.workflow.set_secrets import masked

from helpers.standins import config, run
from support import runner, write

PRINTS_ALL = {"command": ["sh", "-c", "env | grep -i 'token\\|licence'; exit 1"]}


def stored():
    return "".join(path.read_text(errors="replace") for path in Path("results").rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("HF_TOKEN", "abcdef", "abcdef"),
        ("aws_secret_access_key", "ab/cd+ef", "ab/cd+ef"),
        ("DB_PASSWORD", "12345678", "12345678"),
        ("PROXY", "http://me:hunter2@proxy:3128", "hunter2"),
        ("ANYTHING", "Bearer ghp_0123456789abcdefgh", "ghp_0123456789abcdefgh"),
        ("SLACK_WEBHOOK_URL", "https://chat.example/T0/abc", "https://chat.example/T0/abc"),
        ("SSHPASS", "hunter2", "hunter2"),
        ("DATA", "https://store.example/a?sv=1&sig=ab%2Bcdefg&x=1", "ab%2Bcdefg"),
        ("PWD", "/nowhere/hf_transformers_benchmark", None),
        ("PASS", "forward", None),
        ("KEY_CACHE_DTYPE", "bfloat16", None),
        ("TOKEN_MODE", "decode", None),
        ("MAX_TOKENS", "1000000000", None),
        ("TOKENIZERS_PARALLELISM", "enabled", None),
        ("SSH_AUTH_SOCK", "/run/agent.1", None),
        ("USE_KEY", "false", None),
        ("KEYBOARD", "qwerty", None),
    ],
)
def test_what_counts_as_a_secret(name, value, secret):
    assert secrets_in({name: value}) == ({secret} if secret else set())


def test_none_is_stored_or_shown():
    suite = PRINTS_ALL | {"env": {"A_TOKEN": "SECRET-1"}, "secrets": ["LICENCE"]}
    env = {"GITHUB_TOKEN": "SECRET-3", "LICENCE": "SECRET-4"}
    done = runner("run", config(s=suite), "--set=suites.s.env.B_TOKEN=SECRET-2", env=env, status=1)
    runner("report")
    assert "SECRET-" not in stored() + done.stdout + done.stderr
    assert all(f"{name}=<secret>" in stored() for name in ("A_TOKEN", "B_TOKEN", *env))


def test_a_filter_uncovers_no_secret_of_the_suites_that_it_leaves_out():
    path = config(s=PRINTS_ALL, t=PRINTS_ALL | {"secrets": ["LICENCE"]})
    write("keys.env", "LICENCE=SECRET-1")
    flags = "--filter=s", "--env-file=keys.env", "--set=suites.t.env.B_TOKEN=SECRET-2"
    runner("run", path, *flags, status=1)
    assert "SECRET-" not in stored() and "LICENCE=<secret>" in stored()
    assert read().request["variables"] == {}


@pytest.mark.parametrize(
    ("flag", "kept"),
    [
        ("suites.s.env.A_TOKEN='it''s mine'", "suites.s.env.A_TOKEN=<secret>"),
        ('defaults.env.A_TOKEN="a\\\\b\\"cde"', "defaults.env.A_TOKEN=<secret>"),
        ("suites.s.env.A_TOKEN=123456789", "suites.s.env.A_TOKEN=<secret>"),
        (
            "suites.s.env={A_TOKEN: abcde, V: 1.10, W: null}",
            'suites.s.env={"A_TOKEN": "<secret>", "V": "1.10", "W": null}',
        ),
        ("suites.s.matrix.key=row_major", "suites.s.matrix.key=row_major"),
    ],
)
def test_a_flag_is_masked_however_it_is_quoted(flag, kept):
    assert masked([flag], Redactor()) == [kept]


def test_a_secret_in_a_command_or_a_broken_config_is_not_stored():
    command = ["env", "A_TOKEN=SECRET-1", "sh", "-c", "echo $A_TOKEN $0; exit 1", "hf_SECRET0123456789ab"]
    runner("nightly", config(s={"command": command}), status=1)
    runner("nightly", config(s=PRINTS_ALL | {"env": ["A_TOKEN=SECRET-2"]}), status=2)
    assert "SECRET" not in stored() and "<secret> <secret>" in stored()


@pytest.mark.parametrize(("end", "status"), [("true", 0), ("false", 2)])
def test_a_secret_that_a_build_sets_for_itself_is_not_stored(end, status):
    build = f"A_TOKEN=SECRET-1 sh -c 'echo $A_TOKEN; {end}'"
    runner("nightly", config(s={"command": ["true"]}), "--build", build, status=status)
    assert "SECRET" not in stored() and "<secret>" in stored()


def test_a_mistake_beside_a_secret_does_not_quote_it():
    done = runner("run", config(s=PRINTS_ALL), "--set=suites.typo.env.B_TOKEN=SECRET-2", status=2)
    assert "unknown suite" in done.stderr and "SECRET-" not in done.stderr


def test_a_secret_passed_by_name_must_be_set():
    assert (
        "needs the secret LICENCE"
        in runner("run", config(s=PRINTS_ALL | {"secrets": "LICENCE"}), status=2).stderr
    )


def test_a_resume_takes_the_secret_from_the_environment():
    suite = {"command": ["sh", "-c", 'test "${#B_TOKEN}" = 9'], "matrix": {"n": [1, 2]}}
    run(config(s=suite), "--set=suites.s.env.B_TOKEN=SECRET-22")
    (journal,) = Path("results").glob("2*/journal.jsonl")
    journal.write_text("".join(journal.read_text().splitlines(keepends=True)[:2]))
    assert "needs the secret B_TOKEN" in runner("run", "--resume=latest", status=2).stderr
    assert [each["status"] for each in run("--resume=latest", env={"B_TOKEN": "SECRET-33"})] == ["passed"] * 2
