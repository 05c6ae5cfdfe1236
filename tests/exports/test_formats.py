"""Each export, read back by the parser or schema that its readers use."""

import csv
import io
import json
from dataclasses import replace
from html.parser import HTMLParser

import jsonschema
import pandas
import pytest
from hypothesis import given, strategies
from junitparser import Error, Failure, JUnitXml, Skipped
from markdown_it import MarkdownIt
from prometheus_client.parser import text_string_to_metric_families

from runner.exports import formats
from runner.exports.formats import markdown, render
from runner.exports.text import printable
from runner.model import Check, Difference, Missing, SuiteChange

from helpers.runs import HOSTILE, SPELT_OUT, duration, hostile_run, mixed_run, rate, result, run_of
from support import ROOT

NUMBER, TEXT = {"type": "number"}, {"type": "string"}
# As Bencher's manual and github-action-benchmark's README describe their input.
MEASURE = {
    "required": ["value"],
    "properties": dict.fromkeys(["value", "lower_value", "upper_value"], NUMBER),
    "additionalProperties": False,
}
BENCHER = {
    "type": "object",
    "propertyNames": {"maxLength": 1024},
    "additionalProperties": {"propertyNames": {"maxLength": 64}, "additionalProperties": MEASURE},
}
GITHUB = {
    "type": "array",
    "items": {
        "required": ["name", "unit", "value"],
        "properties": {"value": NUMBER, **dict.fromkeys(["name", "unit", "range", "extra"], TEXT)},
        "additionalProperties": False,
    },
}


class Page(HTMLParser):
    """Markdown, as a browser gets it."""

    def __init__(self, text):
        super().__init__()
        self.tags, self.texts = set(), []
        self.feed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, text):
        self.texts.append(text)


OWN_TAGS = {"h3", "h4", "p", "table", "thead", "tbody", "tr", "th", "td", "details", "summary", "pre"}


def samples(run, name):
    families = text_string_to_metric_families(render("prometheus", run))
    return [sample for family in families for sample in family.samples if sample.name == name]


def junit_cases(run):
    return [case for suite in JUnitXml.fromstring(render("junit", run).encode()) for case in suite]


def test_json_fits_its_schema():
    schema = json.loads((ROOT / "schemas/results.schema.json").read_text())
    for run in (mixed_run(), hostile_run()):
        jsonschema.validate(json.loads(render("json", run)), schema)
    assert json.loads(render("json", hostile_run()))["results"][-1]["reason"] == HOSTILE


def test_csv_has_a_row_for_each_metric_and_for_each_case_with_none():
    frame = pandas.read_csv(io.StringIO(render("csv", mixed_run())))
    assert frame["size"].tolist() == [1, 1, 2, 2, 3, 3, 4, 5, 6]
    slow = frame.iloc[2]
    assert (slow.value, slow.unit, slow.verdict, slow.baseline) == (1800, "GFLOP/s", "regressed", 2000)
    assert slow.change_percent == pytest.approx(-10)
    assert frame.iloc[7][["status", "reason"]].tolist() == ["timeout", "no end after 60 s"]


def test_csv_says_which_machine_driver_and_commit_a_figure_is_of():
    run = mixed_run(machine="pool", labels={"commit": "4f2a"}, driver="580.1")
    row = next(csv.DictReader(io.StringIO(render("csv", run))))
    assert [row[key] for key in ("host", "machine", "driver", "run_commit")] == [
        "node1",
        "pool",
        "580.1",
        "4f2a",
    ]


def test_csv_keeps_a_parameter_apart_from_the_column_of_its_name():
    params = {"value": 7, "label_row": 8, "shift": -1, "on": True, "list": [1, 2]}
    (row,) = csv.DictReader(io.StringIO(render("csv", run_of([result("s", params, [rate(2.5, row="9")])]))))
    expected = {"value": "2.5", "param_value": "7", "param_label_row": "8", "label_row": "9", "shift": "-1"}
    assert row.items() >= (expected | {"on": "true", "list": "1+2"}).items()


@pytest.mark.parametrize("start", ["=", "+", "-", "@", " ="])
def test_no_cell_is_a_formula(start):
    text = f"{start}SUM(A1)"
    run = run_of([result(text, {text: text}, [rate(1, text, text)], config=text, notes=(text,))], host=text)
    cells = [cell for row in csv.reader(io.StringIO(render("csv", run))) for cell in row if "SUM" in cell]
    assert len(cells) == 10 and all(cell.startswith("'") for cell in cells)


def test_junit_tells_each_kind_of_trouble():
    cases = junit_cases(mixed_run())
    assert [[type(found) for found in case.result] for case in cases] == [
        [], [Failure], [], [Failure], [Error], [Skipped],
    ]  # fmt: skip
    assert cases[1].result[0].message == "gflops: 1,800 GFLOP/s, 10.0% worse than 2,000"
    assert cases[4].result[0].text.endswith("step 1\nstep 2")
    whole = JUnitXml.fromstring(render("junit", mixed_run()).encode())
    assert (whole.tests, whole.failures, whole.errors, whole.skipped, whole.time) == (6, 2, 1, 1, 1.5)


def test_no_log_makes_a_ci_server_attach_a_file():
    mark = "[[ATTACHMENT|secrets.env]]"
    (case,) = junit_cases(run_of([result(status="failed", reason="no", log_tail=mark, notes=(mark,))]))
    assert case.system_out == "[ [ATTACHMENT|secrets.env]]" and mark not in case.result[0].text


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"finished": None, "planned": 9}, "unfinished (1 of 9 cases)"),
        ({"finished": None, "results": ()}, "unfinished (0 of 1 cases)"),
        ({"results": (result(status="skipped", reason="no"),)}, "no case passed"),
        ({"check": Check("nothing", problems=("nothing was compared",))}, "the check failed"),
    ],
)
def test_a_bad_run_with_no_bad_case_is_not_green(change, told):
    run = replace(run_of([result(metrics=[rate(1)])]), **change)
    assert junit_cases(run)[-1].result[0].message == told
    assert render("markdown", run).startswith(f"### ❌ {told}")
    assert [(s.labels, s.value) for s in samples(run, "runner_run_exit_status")] == [({"config": "blas"}, 1)]


def test_prometheus_values():
    run = mixed_run()
    rates = [s for s in samples(run, "runner_result") if s.labels["metric"] == "gflops"]
    assert {s.labels["param_size"]: s.value for s in rates} == {"1": 1000, "2": 1800, "3": 3600}
    assert [s.value for s in samples(run, "runner_case_passed")] == [1, 1, 1, 0, 0]
    assert [s.labels["param_size"] for s in samples(run, "runner_regressed") if s.value] == ["2", "2"]


def test_bencher_values():
    document = json.loads(render("bencher", mixed_run()))
    jsonschema.validate(document, BENCHER)
    assert len(document) == 3  # a failed case's figure is no figure
    assert document["blas/gemm/size=1 on Synthetic GPU (cupy)"] == {
        "gflops (GFLOP/s)": {"value": 1000, "lower_value": 990, "upper_value": 1010},
        "time (us)": {"value": 1000},
    }


def test_bencher_keeps_long_names_apart():
    long = "é" * 2000
    run = run_of([result(long + end, metrics=[rate(1, long + "a"), rate(2, long + "b")]) for end in "ab"])
    document = json.loads(render("bencher", run))
    assert [len(name.encode()) <= 1024 for name in document] == [True, True]
    assert [[len(name.encode()) <= 64 for name in each] for each in document.values()] == [[True, True]] * 2


def test_github_gets_one_file_for_each_direction():
    bigger, smaller = (json.loads(render(f"github-{way}", mixed_run())) for way in ("bigger", "smaller"))
    jsonschema.validate(bigger + smaller, GITHUB)
    assert [(entry["value"], entry["range"]) for entry in bigger] == [
        (1000, "± 10.0"), (1800, "± 18.0"), (3600, "± 36.0"),
    ]  # fmt: skip
    assert [entry["unit"] for entry in smaller] == ["us"] * 3


def test_like_devices_get_names_of_their_own():
    run = run_of([result(metrics=[rate(n, row="0"), rate(n, row="1")], device=f"GPU-{n}") for n in (1, 2)])
    assert len({entry["name"] for entry in json.loads(render("github-bigger", run))}) == 4
    assert len(json.loads(render("bencher", run))) == 4
    assert len({case.name for case in junit_cases(run)}) == 2
    assert len({str(sample.labels) for sample in samples(run, "runner_result")}) == 4


def test_markdown_leads_with_the_trouble():
    page = Page(render("markdown", mixed_run()))
    assert page.texts[0] == "❌ 1 failed, 1 timed out, 1 regressed: blas"
    assert page.texts.index("wrong answer") < page.texts.index("10.0% worse") < page.texts.index("1,000")


@pytest.mark.parametrize("limit", [10, 400, 1500, 30_000])
def test_markdown_fits_any_limit(limit):
    suites = [result(f"é{n // 20}", {"n": n}, [rate(n + 1)]) for n in range(2000)]
    text = markdown.render(run_of([*suites, result(status="failed", reason="broken")]), limit)
    assert len(text.encode()) <= limit
    assert limit == 10 or ("broken" in text and "left out" in text)
    assert text.count("<details>") == text.count("</details>")


def test_hostile_text_stays_text():
    run = hostile_run()
    for name in set(formats.names()) - {"html"}:
        assert all(line.isprintable() for line in render(name, run).split("\n")), name
    page = Page(render("markdown", run))
    assert page.tags <= OWN_TAGS and SPELT_OUT in page.texts
    assert next(case for case in junit_cases(run) if case.is_error).result[0].message == SPELT_OUT
    assert samples(run, "runner_result")[0].labels["suite"] == SPELT_OUT
    assert list(csv.DictReader(io.StringIO(render("csv", run))))[-1]["reason"] == f"'{SPELT_OUT}"
    jsonschema.validate(json.loads(render("bencher", run)), BENCHER)
    assert json.loads(render("github-bigger", run))[0]["unit"] == SPELT_OUT


@given(
    strategies.text(strategies.characters() | strategies.sampled_from("\\`*_[]<>&|#-+.1:!~=\"' "), min_size=1)
)
def test_any_text_comes_back(text):
    failed = result("s", {"p": text}, status="failed", reason=text, log_tail=text)
    check = Check("nothing", notes=(text,))
    run = run_of([failed, result("t", {text: 1}, [rate(1, text, text)], notes=(text,))], check=check)
    page = Page(render("markdown", run))
    assert page.tags <= OWN_TAGS
    assert [each.strip() for each in page.texts].count(printable(text).strip()) >= 2
    assert junit_cases(run)[0].result[0].message == printable(text)
    assert samples(run, "runner_case_passed")[0].labels.get("param_p", "") == printable(text)


def cells(table):
    return [[cell.strip() for cell in line.split("│")[1:-1]] for line in table.splitlines() if "│" in line]


def test_the_table_says_each_thing_once():
    note = "includes the cost of a call from Python"
    results = [
        result("gemv", {"precision": "f32", "m": n, "n": n}, [rate(n * 1.5), duration(2.5)], notes=notes)
        for n, notes in ((1000, (note,)), (2000, (note, "noisy")))
    ]
    table = render("table", run_of(results))
    assert cells(table) == [
        ["m=n", "gflops (GFLOP/s)", "time (us)", "95%", "notes"],
        ["1000", "1,500", "2.500", "±1.00%", "[1]"],
        ["2000", "3,000", "2.500", "±1.00%", "[1] noisy"],
    ]
    assert "\nprecision=f32\n" in table and table.count(note) == 1


def test_the_table_spells_sizes_and_counts_as_people_do():
    results = [
        result("s", {"size_bytes": size, "tag": "a,b"}, [rate(count, "errors", "n")])
        for size, count in ((2**28, 0.0), (10**9 + 1, 16))
    ]
    table = render("table", run_of(results))
    assert [row[:2] for row in cells(table)[1:]] == [["256MiB", "0"], ["1000000001", "16"]]
    assert "\ntag=a,b\n" in table


def test_a_case_keeps_to_one_row_and_its_labelled_parts_follow():
    parts = [duration(n + 0.5, "part", start_bytes=str(n * 1024)) for n in range(6)]
    results = [result("s", {"n": 1}, [duration(9.5), *parts]), result("s", {"n": 2}, [duration(8.5)])]
    assert cells(render("table", run_of(results)))[:6] == [
        ["n", "time (us)"], ["1", "9.500"], ["2", "8.500"],
        ["start_bytes", "part (us)"], ["0", "0.5000"], ["1KiB", "1.500"],
    ]  # fmt: skip


def test_the_table_draws_a_matrix_as_one():
    metrics = [rate(100.0 * r + c, "peer", "GB/s", row=str(r), column=str(c)) for r, c in ((2, 10), (10, 2))]
    assert cells(render("table", run_of([result(metrics=metrics)])))[-3:] == [
        ["", "2", "10"], ["2", "", "210.0"], ["10", "1,002", ""],
    ]  # fmt: skip


def test_the_table_folds_a_long_series_and_tells_the_share_of_peak():
    chunks = [rate(50.0 if n == 7 else 100 + n, "chunk", "GB/s", start=str(n)) for n in range(101)]
    scan = result(metrics=[rate(140, "all", "GB/s"), *chunks], details={"peak": {"percent": 94.21}})
    _, whole, _, *parts = cells(render("table", run_of([scan])))
    assert whole[:2] == ["140.0", "94.2%"]
    assert [row[:3] for row in parts] == [
        ["least of 101", "7", "50"], ["median of 101", "50", "150.0"], ["greatest of 101", "100", "200.0"],
    ]  # fmt: skip


def test_the_table_has_a_sweep_whole_with_a_column_for_each_metric():
    sizes = [2**power for power in range(10, 60)]
    sweep = [
        m for n in sizes for m in (duration(n, size=str(n), op="sum"), rate(n + 1, size=str(n), op="sum"))
    ]
    table = render("table", run_of([result(metrics=sweep)]))
    assert cells(table)[0][:3] == ["size", "time (us)", "gflops (GFLOP/s)"] and "\nop=sum\n" in table


def test_a_comparison_lists_changes_by_size():
    check = Check(
        "run A",
        (SuiteChange("blas", "gemm", "GPU-0", 2.6, 3),),
        (Missing("blas/dot", "Synthetic GPU", "vanished"),),
        (Difference("driver", "1.0", "2.0"),),
        against="A",
    )
    rows = cells(render("table", mixed_run(check=check)))
    assert [row[4:] for row in rows if "gflops (GFLOP/s)" in row] == [
        ["20.0% better", "improved"], ["10.0% worse", "REGRESSED"], ["0.1% worse", "same"],
    ]  # fmt: skip
    assert ["blas/dot", "vanished"] in rows
    assert ["driver", "1.0", "2.0"] in rows and ["blas/gemm", "3", "2.6% better"] in rows
