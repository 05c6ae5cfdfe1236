"""Where `--format` writes, through the real command."""

import json
from pathlib import Path

import pytest

from runner.exports import formats

from helpers.runs import duration, mixed_run, rate, result, run_of
from support import ROOT, runner, store, write

CONFIG = "suites: {dot: {benchmark: dot, matrix: {n: 1000}, max_time: 0.05}}"


def test_one_run_writes_several_formats():
    files = {"junit": "results/junit.xml", "CSV": "a=b.csv", "github-bigger": "big.json", "html": "run.html"}
    flags = [word for pair in files.items() for word in ("--format", "=".join(pair))]
    done = runner("run", write("c.yaml", CONFIG), "--family", "cpu", *flags, "--format", "json")
    value = json.loads(done.stdout)["results"][0]["metrics"][0]["value"]
    assert json.loads(Path("big.json").read_text())[0]["value"] == value
    assert repr(value) in Path("a=b.csv").read_text()
    assert all("c/dot/n=1000" in Path(file).read_text() for file in files.values())


def test_the_table_is_printed_when_all_else_goes_to_files():
    store(mixed_run())
    assert "3 passed, 1 failed" in runner("show", "latest", "--format", "json=out.json").stdout


@pytest.mark.parametrize(
    ("requests", "told"),
    [
        (["junit=nowhere/out.xml"], "there is no folder nowhere"),
        (["junit=."], "it is a folder"),
        (["junit=c.yaml/out.xml"], "Not a directory"),
        (["junit=" + "x" * 300], "File name too long"),
        (["junit="], "names no file"),
        (["json=./c.yaml"], "this command reads it"),
        (["json=out", "csv=./out"], "json goes there"),
        (["json", "csv"], "cannot share standard output"),
        (["juint"], "did you mean 'junit'?"),
    ],
)
def test_a_bad_request_is_refused_before_measuring(requests, told):
    config = write("c.yaml", CONFIG)
    assert told in runner("run", config, *(f"--format={each}" for each in requests), status=2).stderr
    assert list(Path().iterdir()) == [config] and config.read_text() == CONFIG


def test_a_stored_run_is_never_overwritten():
    journal = store(mixed_run()) / "journal.jsonl"
    assert "part of a stored run" in runner("show", "latest", "--format", f"json={journal}", status=2).stderr


def test_a_link_and_the_mode_of_its_file_are_kept():
    store(mixed_run())
    target = write("kept/out.csv", "old")
    target.chmod(0o640)
    Path("link.csv").symlink_to(target)
    runner("show", "latest", "--format", "csv=link.csv")
    assert Path("link.csv").is_symlink() and target.read_text().startswith("run,")
    assert target.stat().st_mode & 0o777 == 0o640 and list(target.parent.iterdir()) == [target]


def test_a_full_disk_costs_no_other_output():
    store(mixed_run())
    done = runner("show", "latest", "--format", "csv=/dev/full", "--format", "json=out.json", status=1)
    assert "/dev/full: No space left" in done.stderr and "3 passed" in done.stdout
    assert len(json.loads(Path("out.json").read_text())["results"]) == 6


def test_markdown_is_appended_to_the_step_summary():
    store(mixed_run())
    summary = write("summary.md", "Built.")
    env = {"GITHUB_STEP_SUMMARY": str(summary)}
    runner("show", "latest", env=env)
    printed = runner("show", "latest", "--format", "markdown", env=env).stdout
    runner("show", "latest", "--format", f"markdown={summary}", env=env)
    assert summary.read_text() == f"Built.\n\n{printed}\n\n{printed}"


def test_the_step_summary_stays_within_githubs_limit():
    store(run_of([result(f"s{n // 50}", {"n": n}, [rate(n + 1)]) for n in range(1000)]))
    summary = write("summary.md", "x" * (2**20 - 5000))
    env = {"GITHUB_STEP_SUMMARY": str(summary)}
    assert "left out" not in runner("show", "latest", "--format", "markdown", env=env).stdout
    assert summary.stat().st_size <= 2**20 and "left out" in summary.read_text()
    summary.write_text("x" * 2**20)
    assert "is full" in runner("show", "latest", "--format", "markdown", env=env).stderr
    assert summary.stat().st_size == 2**20


@pytest.mark.parametrize("command", ["parse", "compare"])
def test_parse_and_compare_write_every_format(command):
    if command == "parse":
        arguments, case = (
            ["nvbandwidth", ROOT / "tests/helpers/captures/nvbandwidth_h100.txt"],
            "parse/nvbandwidth",
        )
    else:
        arguments, case = (
            [store(run_of([result(metrics=[rate(5), duration(2)])], day)) for day in (0, 1)],
            "blas/gemm",
        )
    runner(command, *arguments, *(f"--format={name}={name}.out" for name in formats.names()))
    assert all(case in Path(f"{name}.out").read_text() for name in {*formats.names()} - {"summary"})
    assert f"passed in {case.partition('/')[0]} on" in Path("html.out").read_text()
