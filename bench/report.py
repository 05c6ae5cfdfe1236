"""The report of a synthetic year of nightly runs, and each export of a large run.

Usage: python bench/report.py [--runs 365] [--cases 1000] [--keep FOLDER]
"""

import argparse
import json
import random
import shutil
import sys
import tempfile
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from common import RUNNER, Targets, timed
from playwright.sync_api import sync_playwright

from runner.exports import formats
from runner.model import Check, Metric, Result, Run, Verdict
from runner.store.journal import JOURNAL, Journal
from runner.store.records import to_data

PLACE = {"config": "year", "workload": "gemv", "backend": "cupy", "device": "GPU-0", "seconds": 0.25}
# Runs in the page, because a question from outside would wait behind the charts that follow the first.
STOPWATCH = """
    const times = (window.times = {}), now = () => performance.now() / 1000;
    new MutationObserver((_, observer) => {
        if (document.querySelector("#table .pick")) times.table ??= now();
        if (!document.querySelector(".plot .trace")) return;
        observer.disconnect();
        requestAnimationFrame(() => setTimeout(() => (times.chart = now())));
    }).observe(document, { childList: true, subtree: true });
"""


def result(case: int, started: str, noise: random.Random) -> Result:
    suite, kind, size = f"suite{case // 100}", case % 100 // 25, 256 * (case % 25 + 1)
    params = {"precision": ("f32", "f64")[kind % 2], "size": size, "transpose": "NT"[kind // 2]}
    level, factor = 900 * (kind + 1) * size / (size + 900), noise.gauss(1, 0.005)
    metrics = tuple(
        Metric(name, value, unit, better, {}, (value * 0.999, value * 1.001), verdict)
        for name, unit, better, base in (
            ("gflops", "GFLOP/s", "higher", level),
            ("bandwidth", "GB/s", "higher", level * 2),
            ("time", "us", "lower", size**2 / level / 500),
        )
        for value in [base * factor if better == "higher" else base / factor]
        for verdict in [Verdict("same", base, 100 * (factor - 1), threshold_percent=2.0, runs=30)]
    )
    name = f"year/{suite}/" + ",".join(f"{key}={value}" for key, value in params.items())
    details = {"telemetry": {"clock_mhz": 1980, "power_w": 400 * factor, "temperature_c": 50}}
    return Result(
        id=name, suite=suite, params=params, started=started, metrics=metrics, details=details, **PLACE
    )


def fill(results: Path, runs: int, cases: int) -> None:
    """Writes the runs by repeating twelve distinct nights, which is far quicker than making each anew."""
    noise, now = random.Random(0), datetime.now(UTC)
    nights: list[bytes] = []
    for day in range(runs):
        started = (now - timedelta(days=runs - 1 - day)).isoformat(timespec="milliseconds")
        device = {"name": "Synthetic GPU", "index": 0, "driver": f"{500 + day // 90}.1"}
        environment = {"configs": ["year"], "devices": {"GPU-0": device}}
        run = Run(f"{day:05}", started, "node1", environment, planned=cases, labels={"commit": f"{day:x}"})
        (folder := results / run.id).mkdir(parents=True)
        with Journal(folder) as journal:
            journal.begin(run)
        if len(nights) < 12:
            found = [result(case, started, noise) for case in range(cases)]
            bare = (replace(r, metrics=tuple(replace(m, verdict=None) for m in r.metrics)) for r in found)
            verdicts = {"GPU-0": {each.id: [m.verdict for m in each.metrics] for each in found}}
            records = [
                *({"type": "result", "result": each} for each in bare),
                {"type": "check", "check": Check("the history"), "verdicts": verdicts, "amended": []},
                {"type": "end", "time": started, "state": {}},
            ]
            nights.append("".join(json.dumps(record, default=to_data) + "\n" for record in records).encode())
        with (folder / JOURNAL).open("ab") as file:
            file.write(noise.choice(nights))


def seconds_to_open(page: Path) -> tuple[float, float]:
    """Returns the seconds until the table is filled, and until a chart is painted."""
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tab.add_init_script(STOPWATCH)
        tab.goto(page.absolute().as_uri())
        tab.wait_for_function("() => times.chart")
        times = tab.evaluate("times")
        return times["table"], times["chart"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=365)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--keep", type=Path, help="a folder for the runs, which is used again if it exists")
    arguments, targets = parser.parse_args(), Targets()
    with tempfile.TemporaryDirectory() as scratch:
        results = arguments.keep or Path(scratch, "year")
        if not results.exists():
            fill(results, arguments.runs, arguments.cases)
        first, again = (timed(*RUNNER, "report", "--results", results) for _ in range(2))
        assert first.status == again.status == 0
        page = results / "report.html"
        print(
            f"       with the history's index still to build: {first.seconds:.3g} s, {first.peak_mb:.0f} MB"
        )
        targets.at_most(f"report of {arguments.runs} runs of {arguments.cases} cases", again.seconds, 10, "s")
        targets.at_most("its memory", again.peak_mb, 500, "MB")
        targets.at_most("its size", page.stat().st_size / 1e6, 15, "MB")
        loaded, drawn = map(min, zip(*(seconds_to_open(page) for _ in range(3)), strict=True))
        targets.at_most("opening it", loaded, 2, "s")
        targets.at_most("its first chart", drawn, 2, "s")
        fill(Path(scratch, "large"), 1, 10_000)
        for name in formats.names():
            done = timed(*RUNNER, "show", Path(scratch, "large/00000"), "--format", name)
            assert done.status == 0
            targets.at_most(f"{name} of 10,000 cases", done.seconds, 5, "s")
    targets.at_most("runner --version", min(timed(*RUNNER, "--version").seconds for _ in range(5)), 0.15, "s")
    return int(targets.missed)


if __name__ == "__main__":
    sys.exit(main())
