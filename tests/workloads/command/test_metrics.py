"""Units from a column, optional metrics and templates in paths. All of this output is synthetic."""

import json

import pytest

from runner.workloads.command.units import conversion

from helpers.standins import config, figures, parsed, run
from support import runner

TIME = {"time": {"better": "lower", "unit_from": "unit"}}


@pytest.mark.parametrize(
    ("reading", "text"),
    [
        ({}, "time,unit\n1.5,ms\n250,ns\n"),
        ({"parse": "json"}, json.dumps([{"time": 1.5, "unit": "ms"}, {"time": 250, "unit": "ns"}])),
        ({"pattern": r"(?P<time>\S+) (?P<unit>\w+)"}, "1.5 msec\n0.25 µs\n"),
    ],
)
def test_a_unit_from_a_column(reading, text):
    (result,) = parsed({"metrics": TIME, **reading}, text)
    assert (figures(result), result.metrics[0].unit) == ({"time 1": 1500, "time 2": 0.25}, "us")


@pytest.mark.parametrize(
    ("printed", "wanted", "expected"),
    [
        ("Gbits/sec", None, ("GB/s", 0.125)),
        ("MiB/s", "MB/s", ("MB/s", 1.048576)),
        ("TFLOPS", None, ("GFLOP/s", 1000)),
        ("tflops", "gflop/s", ("gflop/s", 1000)),
        ("seconds", "ms", ("ms", 1000)),
        ("tokens/s", None, ("tokens/s", 1)),
    ],
)
def test_conversions(printed, wanted, expected):
    assert conversion(printed, wanted) == pytest.approx(expected)


@pytest.mark.parametrize(("cell", "reason"), [("GB/s", "cannot be converted to ms"), ("", "without a unit")])
def test_a_unit_that_does_not_fit(cell, reason):
    (result,) = parsed({"metrics": {"time": TIME["time"] | {"unit": "ms"}}}, f"time,unit\n1.5,{cell}\n")
    assert result.status == "failed" and reason in result.reason


@pytest.mark.parametrize(
    ("reading", "text", "expected"),
    [
        ({}, "n,a,b\n1,5,N/A\n2,6,7\n", {"a 1": 5, "a 2": 6, "b 2": 7}),
        ({}, "n,a\n1,5\n", {"a 1": 5}),
        ({"parse": "json"}, '[{"n": 1, "a": 5}, {"n": 2, "a": 6, "b": 7}]', {"a 1": 5, "a 2": 6, "b 2": 7}),
        ({}, "n,a,b\n1,5,error\n", None),
    ],
)
def test_an_optional_metric_may_be_absent_but_not_broken(reading, text, expected):
    metrics = {"a": {"better": "higher"}, "b": {"better": "higher", "optional": True}}
    (result,) = parsed({"metrics": metrics, "labels": ["n"], **reading}, text)
    assert (figures(result) if result.status == "passed" else None) == expected


def test_a_row_whose_status_is_a_failure_fails_the_case():
    (result,) = parsed({"metrics": {"a": {"better": "higher"}}}, "a,status\n5,ok\n6,FAILED\n")
    assert result.reason == "the row '6,FAILED' reports a failure"


def test_templates_in_paths():
    document = json.dumps({"jobs": [{"read": {"bw_bytes": 2e9}, "write": {"bw_bytes": 1e9}}]})
    metric = {"name": "bandwidth", "better": "higher", "scale": 1e-9}
    suite = {
        "command": ["echo", document.replace("}}", "} }")],
        "parse": "json",
        "matrix": {"rw": ["read", "write"]},
    }
    results = run(config(s=suite | {"metrics": {"jobs.{{ rw }}.bw_bytes": metric}}))
    assert list(map(figures, results)) == [{"bandwidth": 2}, {"bandwidth": 1}]
    mistyped = config(s=suite | {"metrics": {"jobs.{{ wr }}.bw_bytes": metric}})
    assert "does not set 'wr'" in runner("validate", mistyped, status=2).stderr
