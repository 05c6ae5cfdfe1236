"""Which figures of a user's program may be zero, and which are judged."""

import pytest

from helpers.standins import config, parsed, run


def status(value, column="t", **metric):
    return parsed({"metrics": {column: {"better": "lower", **metric}}}, f"{column}\n{value}\n")[0].status


@pytest.mark.parametrize(
    "unit", ["usec", "μs", "µs", "Milliseconds", "min", "MS", "ms/iter", "ns per op", "cycles"]
)
def test_a_time_of_zero_or_less_fails_however_its_unit_is_spelt(unit):
    assert [status(value, unit=unit) for value in (1, 0, -1)] == ["passed", "failed", "failed"]


def test_without_a_unit_the_name_tells_a_time():
    assert (status(0, "kernel_ms"), status(0, "runtime"), status(0, "errors")) == (
        "failed",
        "failed",
        "passed",
    )


def test_a_count_may_be_zero():
    assert {status(0, unit=unit) for unit in ("errors", "errors/s", "MB", "%")} == {"passed"}


def test_the_time_of_a_pass_or_fail_check_is_never_judged():
    check, timed = run(config(a={"command": ["echo", "OK"], "require": "OK"}, b={"command": ["true"]}))
    assert [result["metrics"][0]["better"] for result in (check, timed)] == ["none", "lower"]
