"""Each command and API call on a small, a large and a ten times larger input: `python bench/growth.py`.

The figures are CPU seconds, those of child processes included. history.py, report.py and fleet.py time
long histories of many cases, and large fleets.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import chdir
from datetime import UTC, datetime, timedelta
from math import isqrt
from pathlib import Path

import numpy as np
from common import RUNNER, Targets, timed
from inputs import CALL_LOGS, LOGS, THEROCK_CONFIGS
from sink import Sink

import runner
from runner.exports import formats

SMALL = 20
MOST_GROWTH = 15  # for ten times the input; quadratic work would show as 100
LEAST_SECONDS = 0.05  # a shorter time is too coarse to divide by
METRICS = {"rate": {"unit": "GB/s", "better": "higher"}, "ms": {"unit": "ms", "better": "lower"}}
KNOWN = f"baseline known --filter '*' --reason r --until {datetime.now(UTC) + timedelta(days=9):%F}"
CALLS = {
    "load().plan()": lambda: runner.load("c.json").plan(),
    "load().run()": lambda: runner.load("c.json").run(machine="a"),
    "read()": runner.read,
    "runs()": runner.runs,
    "rows()": lambda: runner.rows(runner.read()),
    "compare()": lambda: runner.compare("latest~1", "latest"),
    "export()": lambda: runner.export(runner.read(), "csv"),
    "report()": runner.report,
}

Times = Iterator[tuple[str, float]]


def command(line: str, status: int = 0, note: str = "") -> tuple[str, float]:
    done = timed(*RUNNER, *shlex.split(line), expected=status)
    assert done.status == status, line
    return f"{line} {note}".strip(), done.cpu_seconds


def commands(*lines: str) -> Times:
    return map(command, lines)


def call(name: str, function: Callable[[], object]) -> tuple[str, float]:
    start = sum(os.times()[:4])
    function()
    return name, sum(os.times()[:4]) - start


def write_suites(suites: dict, **more: object) -> None:
    Path("c.json").write_text(json.dumps({"suites": suites, **more}))


def printing(rate: str, matrix: dict, **more: object) -> dict:
    """Returns a suite whose program prints `rate`, which may be a template."""
    return {"command": ["printf", f"rate,ms\\n{rate},2\\n"], "metrics": METRICS, "matrix": matrix, **more}


def write_sweep(cases: int, rate: str = "{{ n }}.5", prefix: str = "s") -> None:
    """Writes a config whose suites grow both in number and in size."""
    count = round((cases / 20) ** 0.25) or 1
    matrix = {"kind": ["a", "b"], "n": {"from": 1, "to": cases // count // 2 or 1}}
    write_suites({f"{prefix}{index}": printing(rate, matrix) for index in range(count)})


def green(size: int) -> Times:
    """Runs of `size` cases that pass, and all that reads them."""
    write_sweep(size)
    Sink()
    yield from commands("validate c.json", "plan c.json", "plan c.json --format commands")
    yield from commands("plan c.json --filter 'n=1*'", "run c.json --machine a", "nightly c.json --machine a")
    yield from commands("run --resume latest", "compare latest~1 latest", "history", "history series s0")
    yield from commands("baseline", "baseline pin latest", "report", "report latest~1 latest")
    yield from commands(*(f"show latest --format {name}" for name in formats.names()), "upload latest~1")
    yield command("fleet judge latest", status=1)  # one node has no peers
    yield from (call(*each) for each in CALLS.items())


def red(size: int) -> Times:
    """Runs in which every case regresses, and then goes missing. A check measures each several times."""
    write_sweep(size // 4, "100")
    command("run c.json --check")
    write_sweep(size // 4, "50")
    yield command("run c.json --check", 3, "(all regressed)")
    yield from commands(*(f"show latest --format {name}" for name in ("table", "summary", "markdown")))
    yield from commands("report", KNOWN, "baseline", "baseline clear", "baseline accept")
    write_sweep(size // 4, "50", prefix="t")
    yield command("run c.json --check", 1, "(all missing)")
    yield from commands("history rename s0 t0", "history prune --keep 1")


def nights(size: int) -> Times:
    """A history of `size` / 10 runs."""
    write_sweep(SMALL)
    command("run c.json --check")
    first = runner.read()
    journal = (first.folder / "journal.jsonl").read_text()
    for days in range(1, size // 10):
        day = datetime.fromisoformat(first.started) - timedelta(days=days)
        copy = first.folder.with_name(f"{day:%Y%m%d}{first.id[8:]}")
        shutil.copytree(first.folder, copy, ignore=shutil.ignore_patterns("logs"))
        text = journal.replace(first.id, copy.name).replace(first.started[:10], f"{day:%F}")
        (copy / "journal.jsonl").write_text(text)
    yield from commands("history", "run c.json --check", "run c.json --check --trial", "report")
    yield from commands(f"{KNOWN} latest~1", "history rename s0 t0", "baseline", "history prune --keep 1")


def suites(size: int) -> Times:
    """A config of `size` / 10 suites, with defaults, limits, families and an override of each."""
    names = [f"s{index}" for index in range(size // 10)]
    own = {"expect": {"rate": [{"min": 1, "when": {"n": 1}}]}, "overrides": {"hopper": {"timeout": 70}}}
    write_suites({name: printing("5", {"n": [1, 2]}, **own) for name in names}, defaults={"timeout": 60})
    Path("o.json").write_text(json.dumps({"c": {name: {"timeout": 50} for name in names}}))
    yield from commands("validate c.json --override o.json", "run c.json --check", "report")


def figures(size: int) -> Times:
    """One case that prints `size` figures."""
    for name, rate in {"fast": 100, "slow": 50}.items():
        Path(name).write_text("kernel,rate,ms\n" + "".join(f"k{n},{rate},2\n" for n in range(size // 2)))
    write_suites(
        {"s": {"command": ["sh", "-c", "cat ${SIDE:-fast}"], "metrics": METRICS, "labels": ["kernel"]}}
    )
    command("run c.json --check")
    yield from commands("run c.json --check", "baseline", "report", "report latest~1 latest")
    yield command("ab c.json --b env.SIDE=slow --budget 1h", 3)
    Path("slow").replace("fast")
    yield command("run c.json --check", 3, "(all regressed)")
    yield from commands("show latest --format summary", "report", KNOWN, "baseline accept")


def entries(size: int) -> Times:
    """A suite of `size` cases, with an `expect`, `adjust` or `exclude` entry, or a filter, for each tenth."""
    chosen = range(1, size, 10)
    lists = {
        "expect": {"rate": [{"min": 1, "when": {"n": n}} for n in chosen[:1000]]},
        "adjust": [{"when": {"n": n}, "set": {"kind": "b"}} for n in chosen],
        "exclude": [{"n": n} for n in chosen],
    }
    for key, listed in lists.items():
        write_suites({"s": printing("5", {"n": {"from": 1, "to": size}}, **{key: listed})})
        yield command("validate c.json", note=f"({key})")
    yield "plan with filters", command("plan c.json " + " ".join(f"--filter n={n + 1}" for n in chosen))[1]


def variants(size: int) -> Times:
    """`relative_to` over many shapes, many variants, and both."""
    for name, shapes in {"shapes": size // 4, "variants": 2, "square": isqrt(size // 2)}.items():
        matrix = {"n": {"from": 1, "to": shapes}, "block": {"from": 1, "to": size // 2 // shapes}}
        write_suites({"s": printing("{{ n + block }}", matrix, relative_to={"block": 1})})
        for line in ("run c.json", "show latest --format json", "show latest --format markdown", "report"):
            yield command(line, note=f"({name})")


def functions(size: int) -> Times:
    """`python:` suites. The file grows with the number of cases."""
    body = "def f{0}(n):\n    x = np.ones(n)\n    return runner.Work(x.sum, reference=float(n))\n"
    Path("k.py").write_text("import numpy as np, runner\n" + "".join(map(body.format, range(size // 10))))
    for line, cases in {"plan c.json": size, "run c.json --backend cpu": size // 20}.items():
        write_suites(
            {"s": {"python": "k.py:f0", "max_time": 0.01, "matrix": {"n": {"from": 1, "to": cases}}}}
        )
        yield command(line)
    values = np.ones(100 * size)
    work = runner.Work(values.copy, reference=values)
    yield call("timeit()", lambda: runner.timeit(work, backend="cpu"))


def constant(_size: int) -> Times:
    """The commands that take no input."""
    yield from commands("--help", "devices", "init", "schema config", "completion bash")


def paired(size: int) -> Times:
    """`ab` on `size` / 20 cases, and `bisect` over `size` / 10 commits."""
    write_sweep(size // 20)
    yield command("ab c.json --a env.SIDE=a --b env.SIDE=b --budget 1h")
    write_suites({"s": {"command": ["cat", "figure"], "metrics": METRICS}})
    commits = []
    for number in range(count := size // 10 + 1):
        text = f"rate,ms\n{100 if number < count * 0.6 else 50},2\n"
        commits += [f"commit refs/heads/main\ncommitter A <a@example.com> {10**9 + number} +0000\ndata 0\n"]
        commits += [f"M 644 inline figure\ndata {len(text)}\n{text}\n"]
    for words in ("init -q -b main", "fast-import --quiet", "reset -q --hard"):
        subprocess.run(["git", *words.split()], input="".join(commits), text=True, check=True)
    yield "bisect", command(f"bisect c.json --good main~{count - 1} --bad main")[1]


def converting(size: int) -> Times:
    """TheRock's configs of `size` cases."""
    for name, config in THEROCK_CONFIGS.items():
        Path(name).write_text(json.dumps(config(size)))
        yield from commands(f"plan {name} --family gfx942", f"convert {name}")


def readers(size: int) -> Times:
    """Logs of `size` / 2 rows, or of as many different calls."""
    for (tool, layout), log in LOGS.items():
        Path("log").write_text(log(size // 2))
        yield command(f"parse {tool} log", note=f"({layout})")
    for name, log in CALL_LOGS.items():
        Path("log").write_text(log(size // 2))
        yield command("replay log", note=f"({name})")


SCENARIOS = {
    each.__name__: each
    for each in (
        green,
        red,
        nights,
        suites,
        figures,
        entries,
        variants,
        functions,
        constant,
        paired,
        converting,
        readers,
    )
}


def times_of(scenario: Callable[[int], Times], size: int) -> list[tuple[str, float]]:
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        # No device is timed here, so the locks need not be the machine's.
        os.environ.update(RUNNER_LOCK_DIR=scratch, XDG_CACHE_HOME=f"{scratch}/cache")
        return list(scenario(size))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=SCENARIOS, nargs="+", default=list(SCENARIOS))
    parser.add_argument("--large", type=int, default=2000, help="the size of the large input")
    arguments, targets = parser.parse_args(), Targets()
    for name in arguments.only:
        columns = [times_of(SCENARIOS[name], size) for size in (SMALL, arguments.large, 10 * arguments.large)]
        for (what, small), (_, large), (_, larger) in zip(*columns, strict=True):
            times, growth = f"{small:.2f}, {large:.2f}, {larger:.2f} s", larger / max(large, LEAST_SECONDS)
            targets.at_most(f"{name}: {what}: {times}; grew", growth, MOST_GROWTH, "x")
    return targets.missed


if __name__ == "__main__":
    raise SystemExit(main())
