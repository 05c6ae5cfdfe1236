"""How a paired comparison is shown. The runs are synthetic."""

import json
from dataclasses import replace

import jsonschema
from junitparser import JUnitXml

from runner.exports import formats
from runner.judge.paired import SIDE_A
from runner.model import Check, Metric, SuiteChange, Verdict
from runner.reports.forest import forest_of

from helpers.nights import result_of, run_of
from support import ROOT


def case(name, outcome, change, interval, **more):
    verdict = Verdict(outcome, 100, change, threshold_percent=2, interval_percent=interval, pairs=9, **more)
    return result_of(
        f"c/s/n={name}", metrics=(Metric("gflops", 100 + change, "", "higher", verdict=verdict),)
    )


CASES = (
    case("<b>calm</b>", "same", 0.5, (-0.5, 1.5)),
    case("fast", "improved", 8, (7, 9)),
    case("slow", "regressed", -4, (-5, -3)),
    case("once", "inconclusive", 1, None, too_noisy=True),
)
CHECK = Check(SIDE_A, (SuiteChange("c", "s", "GPU-1", 1.3, 4, None, (0.3, 2.3)),), against=SIDE_A)
RUN = run_of(CASES, check=CHECK)


def test_every_format_renders_and_the_worst_case_leads():
    rendered = {name: formats.render(name, RUN) for name in formats.names()}
    assert "-5.0% to -3.0%" in rendered["table"] and "+0.3% to +2.3%" in rendered["table"]
    markdown = rendered["markdown"]
    assert (
        markdown.index("n=slow")
        < markdown.index("n=fast")
        < markdown.index("<details>")
        < markdown.index("calm")
    )
    assert JUnitXml.fromstring(rendered["junit"].encode()).failures == 2
    jsonschema.validate(
        json.loads(rendered["json"]), json.loads((ROOT / "schemas/results.schema.json").read_text())
    )
    assert "-4.0% (-5.0% to -3.0%) REGRESSED" in rendered["html"] and "<b>calm" not in rendered["html"]


def test_markdown_fits_in_a_comment_and_keeps_the_regression():
    many = [case(number, "same", 0.1, (-1, 1)) for number in range(2000)]
    markdown = formats.render("markdown", replace(RUN, results=(*many, CASES[2])))
    assert len(markdown) < 65_536 and "n=slow" in markdown


def test_the_forest_puts_each_change_on_one_axis():
    forest = forest_of(RUN)
    slow, once, fast, calm, mean = forest.rows
    zero = next(at for at, text in forest.ticks if text == "0")
    assert (
        slow.interval[0] < slow.point < slow.interval[1] < slow.tolerance[0] < zero < calm.point < fast.point
    )
    assert round((fast.point - zero) / (zero - slow.point), 2) == 2
    assert once.interval == (forest.ticks[0][0], forest.ticks[-1][0])
    assert not mean.link
