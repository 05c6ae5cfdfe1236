"""Synthetic nights for the report's tests."""

import json
import random
from dataclasses import replace

import runner as api
from runner.judge.summary import missing_problems, noise_problems
from runner.model import Check, Difference, Known, Missing, Onset, RunRef, Verdict

from helpers.runs import duration, judged, rate, result, run_of
from support import store

REASON = "the program ended with exit status 134 (SIGABRT) before it printed a result"
ERROR = "hipErrorOutOfMemory: error: out of memory"
LOG = "\n".join(["0 errors so far", *["loading"] * 40, ERROR, *["tearing down"] * 40])
LONG = {"compute_type": "f32", "precision": "bf16", "size": 16384, "transpose": "NT"}


def night(day, slowdown=0.0, extra=(), **more):
    noise, results = random.Random(day), []
    for size in (512, 1024, 2048):
        value = size * noise.gauss(1, 0.002) * (1 - slowdown * (size == 1024))
        details = {"telemetry": {"clock_mhz": 1900, "throttle_reasons": ["power cap"] * (size == 2048)}}
        outcome = "regressed" if value < size * 0.95 else "same"
        results.append(result(params={"size": size}, metrics=judged(outcome, value, size), details=details))
    sweep = [rate(900 - n, "read", "GB/s", bytes=str(2**n)) for n in range(10, 30, 4)]
    peers = [rate(40 + r, "peer", "GB/s", row=str(r), column=str(1 - r)) for r in range(2)]
    return run_of([*results, result("links", metrics=sweep + peers), *extra], day, **more)


def store_week():
    for day in range(6):
        store(night(day))
    crash = result("dot", status="failed", reason="exit status 9", log_tail="loading\nout of memory")
    check = Check("the history", differences=(Difference("device driver", "1.0", "2.0"),))
    store(night(6, 0.2, [crash], driver="2.0", check=check))


def flagged(outcome, value, baseline, **flags):
    return [
        replace(each, verdict=replace(each.verdict, **flags)) for each in judged(outcome, value, baseline)
    ]


def links(slow=371.0):
    """A matrix of eight GPUs, in which one link may be slow."""

    def link(row, column, value):
        verdict = Verdict("same" if value == 371 else "regressed", 371.0, (value / 371 - 1) * 100)
        return rate(value, "peer", "GB/s", verdict, row=str(row), column=str(column))

    places = [(row, column) for row in range(8) for column in range(8) if row != column]
    return result("links", metrics=[link(*at, slow if at == (3, 5) else 371.0) for at in places])


def store_bad_night():
    """Stores four good nights, and one with a finding of every kind. Returns that run."""
    names = ("crash", "noisy", "known", "flaky", "gone")
    good = {name: result(name, metrics=judged("same", 900.0, 900.0)) for name in names}
    good["gemm_ex"] = result("gemm_ex", LONG, judged("same", 650e3, 650e3), workload="gemm_ex")
    variants = [
        result(
            "attention", {"impl": impl, "n": n}, [duration(n * cost)], details={"relative_to": {"impl": "a"}}
        )
        for n in (1024, 4096)
        for impl, cost in (("a", 2), ("b", 1))
    ]
    variants[1] = replace(variants[1], notes=("not verified: it has no reference",))
    gemms = [
        result("gemm", {"precision": kind, "size": 256 * n}, [rate(1e4 * n)], workload="gemm", details=peak)
        for peak in [{"peak_gflops": 1e6}]
        for kind in ("f16", "bf16")
        for n in range(1, 8)
    ]
    gemms.append(
        replace(gemms[0], id=f"{gemms[0].id},impl=tuned", params={**gemms[0].params, "impl": "tuned"})
    )
    for day in range(4):
        results = [*good.values(), links(), *variants, *gemms]
        store(run_of(results, day, f"580.{day // 2}.06-a-long-build-name", labels={"commit": f"{day}" * 40}))
    standing = Onset(RunRef("b", {"commit": "9c1e"}), RunRef("a", {"commit": "4f2a"}), standing=True)
    results = [
        replace(good["gemm_ex"], metrics=flagged("regressed", 520e3, 650e3, onset=standing)),
        result("crash", status="failed", reason=REASON, log="logs/a #1.log", log_tail=LOG),
        result("noisy", metrics=flagged("inconclusive", 800.0, 900.0, too_noisy=True)),
        result("known", metrics=flagged("regressed", 800.0, 900.0, known=Known("2999-01-01", "bug 4711"))),
        replace(good["flaky"], flaky="killed by SIGSEGV"),
        links(48.0),
        *variants,
        *gemms,
    ]
    gone = (Missing("blas/gone", "Synthetic GPU (GPU-0)", "vanished"),)
    check = Check("the history", missing=gone, problems=(*missing_problems(gone), *noise_problems(results)))
    run = run_of(results, 4, "590.1", labels={"commit": "4" * 40}, check=check)
    (logs := store(run) / "logs").mkdir()
    (logs / "a #1.log").write_text(f"the start\n{LOG}")
    return run


def header(*runs):
    return api.report(*runs).read_text().split("<h1>")[1].split("</header>")[0]


def page_data(*runs):
    return json.loads(api.report(*runs).read_text().split('id="data">')[1].split("</script>")[0])
