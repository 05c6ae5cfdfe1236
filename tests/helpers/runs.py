"""Synthetic runs: made-up figures, stored as real runs are."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from runner.model import Check, Metric, Result, Run, Verdict
from runner.plan.ids import format_value

# Markup of every format, quotes, a formula, a terminal's escape, a new line and a reversal of direction.
HOSTILE = (
    "=cmd|' /C calc'!A0 </script><img src=x onerror=alert(1)> <a href=\"//example.invalid\">&amp;</a> ]]> "
    "[x](y) **b** `c` {{7*7}} %{y} \\n \x1b[31m\x00\n# h\u202e é"
)
SPELT_OUT = (
    HOSTILE.replace("\x1b", "\\x1b")
    .replace("\x00", "\\x00")
    .replace("\n", "\\n")
    .replace("\u202e", "\\u202e")
)


def rate(value, name="gflops", unit="GFLOP/s", verdict=None, **labels):
    return Metric(name, value, unit, "higher", labels, (value * 0.99, value * 1.01), verdict)


def duration(value, name="time", verdict=None, **labels):
    return Metric(name, value, "us", "lower", labels, verdict=verdict)


def judged(outcome, value, baseline):
    verdict = Verdict(outcome, baseline, (value / baseline - 1) * 100, threshold_percent=2.0)
    return rate(value, verdict=verdict), duration(
        1e6 / value, verdict=replace(verdict, baseline=1e6 / baseline)
    )


def result(suite="gemm", params=None, metrics=(), config="blas", device="GPU-0", **more):
    params = params or {}
    tail = ",".join(f"{key}={format_value(value)}" for key, value in sorted(params.items()))
    fixed = {
        "workload": "command",
        "backend": "cupy",
        "started": "2026-01-01T00:00:00+00:00",
        "seconds": 0.25,
    }
    case = f"{config}/{suite}/{tail}".rstrip("/")
    known = {"id": case, "config": config, "suite": suite, "params": params, "device": device}
    return Result(**known, metrics=tuple(metrics), **fixed | more)


def run_of(results, day=0, driver="1.0", host="node1", **more):
    started = (datetime(2026, 1, 1, 2, tzinfo=UTC) + timedelta(days=day)).isoformat(timespec="milliseconds")
    devices = {
        key: {
            "id": key,
            "index": index,
            "name": "Synthetic GPU",
            "driver": driver,
            "families": ["nvidia"],
            "vendor": "nvidia",
        }
        for index, key in enumerate(dict.fromkeys(each.device for each in results))
    }
    environment = {"configs": list(dict.fromkeys(each.config for each in results)), "devices": devices}
    check = Check("the history") if any(each.outcome for each in results) else None
    fields = {"planned": len(results), "finished": started, "check": check} | more
    name = f"{started[:19].replace(':', '')}-{len(host)}{host[-1]}"
    return Run(name, started, host, environment, tuple(results), **fields)


def mixed_run(**more):
    """One case of each status and verdict."""
    return run_of(
        [
            result(params={"size": 1}, metrics=judged("same", 1000.0, 1001.0)),
            result(params={"size": 2}, metrics=judged("regressed", 1800.0, 2000.0)),
            result(params={"size": 3}, metrics=judged("improved", 3600.0, 3000.0)),
            result(params={"size": 4}, metrics=[rate(4444.0)], status="failed", reason="wrong answer"),
            result(
                params={"size": 5}, status="timeout", reason="no end after 60 s", log_tail="step 1\nstep 2"
            ),
            result(params={"size": 6}, status="skipped", reason="needs 90 GB"),
        ],
        **more,
    )


def hostile_run(**more):
    text = HOSTILE
    sweep = [rate(n, text, text, **{text: text, "n": str(n)}) for n in (1, 2, 3)]
    grid = [rate(5, "peer", text, row=text + row, column=text + column) for row in "ab" for column in "ab"]
    results = [
        result(text, {text: text + end}, [*sweep, *grid], config=text, notes=(text,), method={text: text})
        for end in "ab"
    ]
    bars = [result("bars", {"kind": text + end}, judged("regressed", 1.0, 2.0)) for end in "ab"]
    failed = result(text, {text: text}, config=text, status="failed", reason=text, log_tail=text)
    return run_of([*results, *bars, failed], host=text, labels={text: text}, **more)
