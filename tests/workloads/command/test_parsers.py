"""The parsers that a user's tool chooses from. All of this output is synthetic."""

import json
import os
import subprocess
from pathlib import Path

import pytest
import regex
from hypothesis import given, settings
from hypothesis import strategies as st

from runner.errors import UsageError
from runner.programs import log, section
from runner.programs.patterns import Pattern

from helpers.standins import figures, parsed
from support import RUNNER, runner, runner_json, write

RATE = {"gflops": {"better": "higher"}}
CSV = {"metrics": RATE | {"Time (ms)": {"better": "lower", "name": "time"}}, "labels": ["kernel"]}
TABLE = "kernel,n,gflops,Time (ms)\ncopy,1024,1234.5,0.25\ndot,2048,98.75,1.5\n"
VALUES = {"gflops copy": 1234.5, "time copy": 0.25, "gflops dot": 98.75, "time dot": 1.5}


def values(tool, text):
    (result,) = parsed(tool, text)
    assert result.status == "passed", result.reason
    return [metric.value for metric in result.metrics]


def reason(tool, text):
    (result,) = parsed(tool, text)
    assert result.status == "failed", figures(result)
    return result.reason


def each_line(change):
    return "".join(change(line) + "\n" for line in TABLE.splitlines())


SAVED = {
    "plain": TABLE,
    "no last newline": TABLE.rstrip(),
    "banners": f"Bench 1.2, (c) someone\nDevice 0: X, 80 GB, ECC on\n\n{TABLE}Done, exiting\nsee you\n",
    "chatter between rows": TABLE.replace("\ndot", "\nstep 1, of 2, is done, now\n[info] a,b\ndot"),
    "repeated header": TABLE.replace("\ndot", "\n\nkernel,n,gflops,Time (ms)\ndot"),
    "header in another order": TABLE.replace("dot,2048,98.75,1.5", "gflops,Time (ms),kernel\n98.75,1.5,dot"),
    "padding": each_line(lambda line: "  " + line.replace(",", "  ,   ") + " "),
    "colours": each_line(lambda line: "\x1b[1;32m" + line.replace(",", "\x1b(B\x1b[m,")),
    "crlf and bom": TABLE.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": TABLE.encode("utf-16"),
    "tabs": TABLE.replace(",", "\t"),
    "decimal commas": TABLE.replace(",", ";").replace(".", ","),
    "thousands": TABLE.replace("1234.5", '"1,234.5"'),
    "thousands points": TABLE.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "thousands spaces": TABLE.replace(",", ";").replace(".", ",").replace("1234", "1\u202f234"),
    "header's case": TABLE.replace("gflops,Time (ms)", "GFLOPS,time  (MS)"),
    "commented header": "# " + TABLE,
    "quotes": each_line(lambda line: ",".join(f'"{cell}"' for cell in line.split(","))),
    "trailing delimiter": each_line(lambda line: line + ","),
    "empty rows": "Results,,,\n,,,\n" + TABLE.replace("\n", "\n,,,\n\n"),
    "text in the last column": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "units": TABLE.replace(")\n", ")\nname,count,GFLOP/s,ms\n"),
    "dashes for units": TABLE.replace(")\n", ")\n,-,-,ms\n"),
    "stray bytes": b"caf\xe9 \x00\xff\n\xfe" + TABLE.encode().replace(b"copy", b"copy\0"),
    "another table of that width": TABLE + "phase,count,joules,watts\ninit,1,2,3\n",
    "another table of another width": TABLE.replace("\ndot", "\nphase,joules\ninit,2\ndot"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_csv_however_it_was_printed(text):
    (result,) = parsed(CSV, text)
    assert (result.status, figures(result)) == ("passed", VALUES)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("gflops\n12.5\nall done\n", [12.5]),
        ("n,gflops,status\n1,12.5,ok\n2,13.5,\n3,14.5,ok\n", [12.5, 13.5, 14.5]),
        ("n,gflops\nwarming up, 3\n1,12.5\n", [12.5]),
        ("kernel,gflops\nFound a GPU, 80 GB free\ncopy,12.5\nKernels loaded, 5\ncopy back,3\n", [12.5, 3]),
        ("n,gflops\n1,12.5\n2,13.5\nTotal,26\n", [12.5, 13.5]),
        ("kernel,gflops\ncopy,12.5\n\nthe phase,seconds\ninit,3\n", [12.5]),
        ('gpus,gflops\n"0,1",1.234\n', [1.234]),
        ("n;gflops\n1;1,234\n2;0,5\n", [1.234, 0.5]),
    ],
)
def test_csv_takes_rows_and_nothing_else(text, expected):
    assert values({"metrics": RATE}, text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "found no header with the column 'gflops'"),
        ("n,gflop\n1,2\n", "did you mean 'gflop'"),
        ("n,gflops\n", "a header, but no row"),
        ("n,gflops,gflops\n1,2,3\n", "two columns called 'gflops'"),
        *((f"n,gflops\n1,{cell}\n2,5\n", f"is {cell}") for cell in ("inf", "nan", "0", "-3", "1e+308")),
        ("n,gflops\n1,\n", "is empty"),
        ("n,gflops\n1,12 GFLOPS\n", "not a number"),
        ("kernel,gflops\ncopy,N/A\ndot,5\n", "'N/A', which is not a number"),
        ("kernel,gflops\ncopy,OOM\ndot,5\n", "'OOM', which is not a number"),
        ("kernel,gflops\ncopy,5\ndot,out of memory\nmul,6\n", "'out of memory', which is not a number"),
        ("kernel,n,gflops\ncopy,1,5\ndot,FAILED\n", "2 cells for 3 columns"),
        ("n,gflops\n1,12,5\n", "do its numbers hold commas"),
        ("n;gflops\n1;1,234\n", "may mark decimals or thousands"),
    ],
)
def test_csv_failures(text, message):
    assert message in reason({"metrics": RATE}, text)


def test_the_decimal_key_settles_a_comma():
    assert values({"metrics": RATE, "decimal": ","}, "n;gflops\n1;1,234\n") == [1.234]
    assert values({"metrics": RATE, "decimal": "."}, "n;gflops\n1;1,234\n") == [1234]


def test_scale_zero_and_rows_without_labels():
    metrics = {"errors": {"better": "lower"}, "ns": {"better": "lower", "unit": "us", "scale": 0.001}}
    (result,) = parsed({"metrics": metrics}, "ns,errors\n1171.26,0\n5,2\n")
    assert figures(result) == {"errors 1": 0, "ns 1": 1.17126, "errors 2": 2, "ns 2": 0.005}
    assert "ns is 0" in reason({"metrics": metrics}, "ns,errors\n0,0\n")


JSON = {"parse": "json", "metrics": {"runs.gflops": {"better": "higher"}}, "labels": ["gpu", "runs.name"]}
DOCUMENT = {"gpu": 0, "runs": [{"name": "copy", "gflops": 12.5}, {"name": "dot", "gflops": "3e2"}]}


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(DOCUMENT),
        '[info] starting {now}\n{"level": "debug"}\n' + json.dumps(DOCUMENT, indent=2) + "\nbye\n",
        json.dumps(DOCUMENT, indent=2).replace("},\n", "},\nwarning: hot\n"),
        "".join(json.dumps({"gpu": 0, "runs": run}) + "\n" for run in DOCUMENT["runs"]),
    ],
)
def test_json(text):
    assert figures(*parsed(JSON, text)) == {"runs.gflops 0 copy": 12.5, "runs.gflops 0 dot": 300}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"other": 1}', "no value for 'runs.gflops'"),
        (json.dumps(DOCUMENT)[:-2], "ends before its last bracket"),
        (json.dumps(DOCUMENT).replace("12.5", "NaN"), "is nan"),
        (json.dumps(DOCUMENT).replace("12.5", "null"), "not a number"),
        (json.dumps(DOCUMENT).replace(', "gflops": 12.5', ""), "entry 1 of a list has no 'gflops'"),
        (json.dumps(DOCUMENT) + '\n{"runs": {"gflops": 1.#INF}}', "broken near"),
        ('{"runs": ' + "[" * 5000 + "]" * 5000 + "}", "nested too deeply"),
    ],
    ids=range(7),
)
def test_json_failures(text, message):
    assert message in reason(JSON, text)


def test_regular_expressions():
    named = {"pattern": r"(?P<kernel>\w+): (?P<gflops>[\d.]+) GFLOPS", "metrics": RATE}
    text = "INFO: go\ncopy: 12.5 GFLOPS, dot: 3 GFLOPS\n"
    assert figures(*parsed(named, text)) == {"gflops copy": 12.5, "gflops dot": 3}
    assert "gflops (kernel=mul) is inf" in reason(named, text + "mul: inf GFLOPS\n")
    own = {"metrics": {"gflops": {"better": "higher", "pattern": r"([\d.]+) GFLOPS"}}}
    assert values(own, text) == [12.5, 3]
    assert "is nan" in reason(own, text + "mul: -nan GFLOPS\n")
    assert "takes only '03' of the number" in reason(own, "copy: 1.2e+03 GFLOPS\n")
    assert "no value for 'gflops'" in reason(own, "nothing\n")


@pytest.mark.parametrize("key", ["pattern", "fail_on"])
def test_a_pattern_that_backtracks_without_end_is_stopped(key):
    tool = {"metrics": RATE, key: [r"(?P<gflops>(a|a{1,2}?|\w)+)\2\d$"]}
    assert "more than the limit of 1 s" in reason(tool, "a" * 5000 + "!\n")


PIECES = [*"ab ab:|?*+.()", "[ab]", "[])]", r"\d", r"\x61", r"\(", "{0}", "{1,2}", "(?i)", "(a|b)", "(?!a)"]


@settings(max_examples=1500)
@given(st.lists(st.sampled_from(PIECES), max_size=7).map("".join), st.text("abA :1(", max_size=6))
def test_looking_for_a_patterns_plain_text_first_loses_no_match(pattern, text):
    try:
        ours = Pattern(pattern)
    except ValueError:
        return
    assert bool(ours.candidates(text) and ours.matches(text)) == bool(regex.search(pattern, text))


def test_a_users_own_messages():
    tool = {"metrics": RATE, "fail_on": [r"^\s*mismatch"], "require": ["^verified$"]}
    assert values(tool, "gflops\n5\nverified\n") == [5]
    assert "no line matches '^verified$'" in reason(tool, "gflops\n5\n")
    assert reason(tool, "gflops\n5\n\nmismatch at 3\nverified\n") == "the program said: mismatch at 3"


def test_a_parser_plugs_in_through_an_entry_point():
    write("site/pairs-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: pairs\nVersion: 1\n")
    write("site/pairs-1.dist-info/entry_points.txt", "[runner.parsers]\npairs = pairs:rows\n")
    write("site/pairs.py", "def rows(lines):\n    yield dict(line.split('=') for line in lines)\n")
    write("pairs.yaml", "{command: [x], parse: pairs, metrics: {gflops: {better: higher}}}")
    env = {"PYTHONPATH": os.pathsep.join(["site", os.environ.get("PYTHONPATH", "")])}
    (good,) = runner_json("parse", "pairs.yaml", write("a.log", "gflops=12.5\n"), env=env)["results"]
    assert figures(good) == {"gflops": 12.5}
    (bad,) = runner_json("parse", "pairs.yaml", write("a.log", "?\n"), env=env, status=1)["results"]
    assert "the parser 'pairs' raised ValueError" in bad["reason"]
    assert "unknown parser 'pairs'" in runner("parse", "pairs.yaml", "a.log", status=2).stderr


def test_parse_reads_standard_input_and_names_its_mistakes():
    command = [*RUNNER, "parse", "ROCBLAS-BENCH", "-", "--format=json"]
    printed = subprocess.check_output(command, input=b"M,rocblas-Gflops,us\n8,12.5,3\n")
    assert figures(json.loads(printed)["results"][0]) == {"gflops": 12.5, "time": 3}
    assert "did you mean 'nvbandwidth'" in runner("parse", "nvbandwith", "x", status=2).stderr
    assert "absent.log: No such file" in runner("parse", "clpeak", "absent.log", status=2).stderr


@pytest.mark.parametrize(
    ("tool", "text"),
    [
        ({"metrics": RATE}, "gflops\n" + "1\n" * 99),
        ({**JSON, "labels": []}, json.dumps({"runs": [{"gflops": 1}] * 99})),
        ("rocblas-bench", "M,rocblas-Gflops,us\n" + "8,1,1\n" * 30),
        ("nvbandwidth", "Running a.\n" + "0 1.0\n" * 200),
        ("o2-gpu-memory-benchmark", "1\t0\t9\t1\t1\n" * 99),
        ("hipPerfModuleLoad", "For Device: 0\n" * 99),
    ],
    ids=range(6),
)
def test_too_many_figures_are_refused(tool, text, monkeypatch):
    monkeypatch.setattr(section, "MAX_METRICS", 50)
    with pytest.raises(UsageError, match="more than the limit"):
        parsed(tool, text)


def test_limits_on_size():
    long = " " * (log.MAX_RECORD_CHARACTERS + 2**21)
    assert values({"metrics": RATE}, f"x{long}x\ngflops\n5\n".encode()) == [5]
    assert "said" in reason({"metrics": RATE, "fail_on": ["wrong"]}, f"x{long}wrong\ngflops\n5\n".encode())
    assert "longer than the limit of 8 MiB" in reason(JSON, f"{{{long}}}".encode())
    assert "document is longer than the limit" in reason(JSON, b"[\n" + (b"1," * 500 + b"\n") * 9000)
    with Path("huge.log").open("wb") as file:
        file.truncate(log.MAX_LOG_BYTES + 1)
    with pytest.raises(UsageError, match="larger than the limit of 1 GiB"):
        parsed("clpeak", Path("huge.log"))
