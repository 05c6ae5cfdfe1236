"""Which keys a suite takes, and what a change of each does."""

import pytest

import runner as api
from runner.fields import Effect, declarations
from runner.spec import registry

from helpers.standins import config, run
from support import write

DOT = {"benchmark": "dot", "matrix": {"n": 1000}, "max_time": 0.01}
ECHO = {"command": ["echo", "g\n1"], "metrics": {"g": {"better": "higher"}}}


def refusal(text, **options):
    with pytest.raises(api.UsageError) as caught:
        api.load(write("c.yaml", text), family="cpu", **options).plan()
    return str(caught.value)


def test_every_setting_says_what_a_change_does():
    for workload in registry.workloads().values():
        assert all(
            isinstance(each.marks[0], Effect) for each in declarations(workload.settings_type).values()
        )


@pytest.mark.parametrize(
    ("suite", "key"),
    [
        ("benchmark: stream", "cache: cold"),
        ("benchmark: memory", "launcher: [nice]"),
        ("benchmark: transfer", "repeats: 3"),
        ("benchmark: health", "require: OK"),
        ("benchmark: module_load", "min_time: 1"),
        ("command: [a]", "min_time: 1"),
        ("command: [a]", "program: b"),
        ("tool: clpeak", "iterations: 5"),
        ("tool: clpeak", "parse: json"),
    ],
)
def test_a_key_that_cannot_apply_is_refused_with_its_line(suite, key):
    message = refusal(f"suites:\n  s:\n    {suite}\n    {key}\n")
    assert f"c.yaml:4: suites.s.{key.partition(':')[0]}: has no effect on " in message


def test_a_shared_key_applies_where_it_can_and_is_refused_if_nowhere():
    suites = "suites: {a: {benchmark: dot, matrix: {n: 8}}, b: {benchmark: health}}"
    shared = write("c.yaml", f"defaults: {{min_time: 2}}\n{suites}")
    cases = api.load(shared, family="cpu", set={"defaults.seed": 3}).plan()
    assert (cases[0].settings.min_time, cases[0].settings.seed, cases[1].settings.hold_seconds) == (2, 3, 0)
    assert "c.yaml:1: defaults.parse: has no effect on dot, health" in refusal(
        f"defaults: {{parse: csv}}\n{suites}"
    )
    assert "--set defaults.decimal=.: has no effect" in refusal(
        suites, set={"defaults.decimal": "."}
    ).replace('"', "")
    write("families/hopper.yaml", "c:\n  '*': {labels: [x]}")
    assert "hopper.yaml:2: c.*.labels: has no effect" in refusal(suites)


def test_a_key_that_only_another_back_end_uses_is_legal():
    assert api.load(config(s=DOT | {"repeats": 3, "launcher": ["nice"]}), family="cpu").plan()


def test_only_a_setting_that_changes_the_measurement_enters_the_method():
    suites = {
        "plain": DOT,
        "unused": DOT | {"iterations": 5, "min_time": 0, "expect": {"time": {"min": 0}}, "seed": 1},
        "held": DOT | {"min_time": 0.02},
    }
    plain, unused, held = (result["method"] for result in run(config(**suites), "--family=cpu"))
    assert plain == unused and held == plain | {"min_time": 0.02}


def test_a_required_suite_fails_where_it_would_be_skipped():
    suite = {"benchmark": "gemm", "matrix": {"size": 8, "precision": "bf16"}, "required": True}
    failed, _ = run(config(s=suite, other=ECHO), "--family=cpu", status=1)
    assert (
        failed["status"] == "failed" and "required, but was skipped: SciPy's BLAS has no" in failed["reason"]
    )
