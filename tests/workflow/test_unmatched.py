"""An `expect` or `adjust` entry that matches no case is an error."""

import pytest

import runner as api

from support import write

SUITES = "suites:\n  a: {benchmark: dot, matrix: {n: [1Mi, 8]}}\n  b: {benchmark: dot, matrix: {n: 16}}\n"


def plan(text, **options):
    return api.load(write("c.yaml", text), **{"family": "cpu", **options}).plan()


def limited(n):
    return f"defaults:\n  expect: {{bandwidth: [{{min: 1, when: {{n: {n}}}}}]}}\n{SUITES}"


def test_a_mistyped_limit_is_refused_with_its_line():
    with pytest.raises(api.UsageError, match=r"c.yaml:2: defaults.expect.bandwidth\[0\]: .* matches no case"):
        plan(limited(1000000))


def test_a_mistyped_adjustment_is_refused():
    with pytest.raises(api.UsageError, match=r"defaults.adjust\[0\]: .* matches no case"):
        plan(f"defaults: {{adjust: [{{when: {{n: 9}}, set: {{incx: 2}}}}]}}\n{SUITES}")


def test_one_suite_is_enough_and_a_narrower_run_is_no_mistake():
    assert len(plan(limited(16), filters="a")) == 2
    assert len(plan(limited(8), set={"suites.a.matrix.n": 4})) == 2


def test_another_familys_case_is_enough():
    write("families/gfx942.yaml", "c: {a: {matrix: {n: 32}}}\nanother_config: {s: {matrix: {n: 1}}}")
    assert len(plan(limited(32))) == 3


def test_a_family_files_limit_is_checked_on_any_machine():
    write("families/h100.yaml", "c:\n  a:\n    expect: {time: {max: 5, when: {n: 7}}}")
    with pytest.raises(api.UsageError, match=r"h100.yaml:3: c.a.expect.time"):
        plan(SUITES)
