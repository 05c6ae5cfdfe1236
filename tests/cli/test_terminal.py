"""What the terminal shows the morning after. The figures are synthetic."""

import pytest

from runner.exports.table import Table
from runner.exports.terminal import draw
from runner.exports.text import with_unit

from helpers.nights import configure, figures, seed
from support import runner

NIGHT = ("nightly", "mine.json", "--family", "cpu")


def test_a_green_night_takes_at_most_15_lines():
    configure(cases=[f"c{number}" for number in range(32)])
    seed([100] * 5)
    done = runner(*NIGHT)
    assert done.stdout.startswith("Passed: mine on ") and "32 passed" in done.stdout
    assert len((done.stderr + done.stdout).splitlines()) <= 15


def test_a_red_night_says_what_is_wrong_first_and_once():
    configure(cases=("slow", "broken", "fine"))
    seed([100] * 5)
    figures(50, case="slow")
    figures("crash", case="broken")
    done = runner(*NIGHT, status=1)
    first, *wrong = done.stdout.splitlines()[:3]
    assert first.startswith("FAILED") and all(line.startswith("  ") for line in wrong)
    said = done.stderr + done.stdout
    assert [said.count(f"n={case}") for case in ("slow", "broken", "fine")] == [1, 1, 0]


def test_a_night_prints_every_figure_on_request():
    configure()
    assert "gflops (GFLOP/s)" in runner(*NIGHT, "--format=table").stdout


def test_accepted_cases_beside_others_were_compared_with_the_history():
    configure(cases=("a", "b"))
    seed([100] * 5)
    runner("baseline", "accept", "latest", "--filter=n=a")
    said = runner(*NIGHT, "--format=table").stdout
    assert "the history" in said and "and the history" not in said


@pytest.mark.parametrize("command", [["baseline"], ["history"], ["devices"]])
def test_tables_fit_the_terminal(command):
    configure(cases=("a", "b"))
    seed([100] * 5)
    shown = runner(*command, env={"COLUMNS": "72"}).stdout
    boxed = [line for line in shown.splitlines() if line[:1] in "┌│"]
    assert shown and all(len(line) <= 72 for line in boxed)


@pytest.mark.parametrize("width", [200, 70, 60, 30])
def test_a_narrow_table_loses_no_cell(width):
    rows = [["a/b/n=1", "one-model", "12.5", "word " * 12], ["a/b/n=2", "one-model", "99.1", "short"]]
    drawn = draw(Table("", ["case", "device", "rate", "reason"], rows, frozenset({0, 1, 3})), width)
    assert max(map(len, drawn.splitlines())) <= width
    assert all(word in drawn for row in rows for cell in row for word in cell.split())
    assert drawn.count("word") == 12


def test_a_unit_is_not_said_twice():
    assert [with_unit(*each) for each in [("us", "us"), ("errors", ""), ("time", "us")]] == [
        "us", "errors", "time (us)",
    ]  # fmt: skip
