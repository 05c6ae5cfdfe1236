"""Fails a run on what the device's own counters and sensors have said since the run began."""

from collections.abc import Callable

from runner.errors import CaseSkipped
from runner.harness.bench import Bench
from runner.model import Case, Findings, Metric
from runner.workloads.health.spec import HealthParams

# A power cap is how a healthy GPU runs under load; these are not.
_SLOWDOWNS = {
    "hardware slowdown",
    "software thermal slowdown",
    "hardware thermal slowdown",
    "hardware power brake",
}
_WAKING_BYTES, _WAKING_COPIES = 2**24, 64


def run(case: Case, bench: Bench) -> Findings:
    params = case.params_as(HealthParams)
    return _CHECKS[params.check](params, bench)


def _verdict(problem: str | None, *metrics: Metric, notes: tuple[str, ...] = ()) -> Findings:
    return Findings("failed" if problem else "passed", problem, metrics, notes=notes)


def _growth(bench: Bench, counter: str) -> int | None:
    before, now = bench.history.first_state.get(counter), bench.sensors.state().get(counter)
    if before is None:
        return None
    if now is None or now < before:
        raise RuntimeError(f"the device's {counter} count went from {before} to {now}; it was lost or reset")
    return int(now - before)


def _ecc(params: HealthParams, bench: Bench) -> Findings:
    if (new := _growth(bench, "ecc_uncorrected")) is None:
        raise CaseSkipped("ECC counters are not available on this device")
    counts = {
        "uncorrected ECC errors before the run": bench.history.first_state["ecc_uncorrected"],
        "corrected ECC errors during the run": _growth(bench, "ecc_corrected"),
    }
    return _verdict(
        f"uncorrected ECC errors since the run began: {new}" if new else None,
        Metric("uncorrected_errors", new, "errors", "lower"),
        notes=tuple(f"{what}: {count}" for what, count in counts.items() if count),
    )


def _slowdown(params: HealthParams, bench: Bench) -> Findings:
    ticks, history = _growth(bench, "slowdown_ticks"), bench.history
    if ticks is None and not bench.sensors.tells_slowdown():
        raise CaseSkipped("this device does not report thermal slowdown apart from its power cap")
    if ticks is None and not history.watched:
        raise CaseSkipped("no case has loaded the device yet; put this suite last")
    seen = sorted(_SLOWDOWNS & history.throttle_reasons) + (["thermal slowdown"] if ticks else [])
    problem = f"under load the device reported {', '.join(seen)}" if seen else None
    return _verdict(problem, Metric("slowdowns", len(seen), "kinds", "lower"))


def _link(params: HealthParams, bench: Bench) -> Findings:
    backend = bench.kernels
    if not bench.history.first_state.get("pcie_max_width"):
        raise CaseSkipped("this device reports no PCIe link")
    # An idle link may narrow to save power, so it is read while it carries copies.
    copy = backend.copy(backend.allocate(_WAKING_BYTES), backend.allocate_host(_WAKING_BYTES))
    recording = backend.record([copy] * _WAKING_COPIES)
    backend.submit([recording])()
    pending, state = backend.submit([recording]), bench.sensors.state()
    pending()
    if "pcie_width" not in state:
        raise CaseSkipped("this device does not report its current PCIe link width")
    width, wanted = state["pcie_width"], params.pcie_width or state["pcie_max_width"]
    generation, newest = state.get("pcie_generation", 0), state.get("pcie_max_generation", 0)
    return _verdict(
        f"the PCIe link is x{width}, and should be x{wanted}" if width < wanted else None,
        Metric("pcie_width", width, "lanes", "higher"),
        notes=(f"the link runs at generation {generation} of {newest}",) if 0 < generation < newest else (),
    )


_CHECKS: dict[str, Callable[[HealthParams, Bench], Findings]] = {
    "ecc": _ecc,
    "slowdown": _slowdown,
    "link": _link,
}
