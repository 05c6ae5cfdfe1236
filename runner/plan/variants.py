"""Checks a suite's `relative_to` against its matrix."""

from collections.abc import Iterable
from dataclasses import replace

from runner.config.axes import AxisReader
from runner.config.suites import Suite
from runner.errors import suggest
from runner.model import Params
from runner.plan.ids import format_value


def with_reference(suite: Suite) -> Suite:
    """Returns the suite with the values of `relative_to` spelt as its cases spell them."""
    if not (given := suite.settings.relative_to):
        return suite
    reference = AxisReader(suite.workload).row(given, suite.place.at("relative_to"))
    return replace(suite, settings=replace(suite.settings, relative_to=reference))


def is_reference(params: Params, reference: Params) -> bool:
    return all(
        key in params and format_value(params[key]) == format_value(value) for key, value in reference.items()
    )


def why_unmatched(reference: Params, cases: Iterable[Params]) -> str | None:
    """Returns why `relative_to` matches none of the cases, or None if it matches one."""
    values: dict[str, set[str]] = {}
    for params in cases:
        if is_reference(params, reference):
            return None
        for key, value in params.items():
            values.setdefault(key, set()).add(format_value(value))
    for key, value in reference.items():
        if key not in values:
            return f"the matrix does not set '{key}'; {suggest(key, sorted(values))}"
        if format_value(value) not in values[key]:
            return f"no case has {key}={format_value(value)}; {suggest(value, sorted(values[key]))}"
    return "no case has all of these values"
