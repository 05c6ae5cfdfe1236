"""The health checks: what fails a node, and what is only noted."""

import math
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from runner.errors import CaseFailed, CaseSkipped
from runner.model import Findings, Metric
from runner.workloads.health import infiniband
from runner.workloads.health.counters import Counters, Reader
from runner.workloads.health.outcome import FEW_ERRORS_PER_MINUTE, allowed, counted, figures, growth, outcome
from runner.workloads.health.spec import HealthParams
from runner.workloads.health.xids import HARDWARE_XIDS, RESET

T = TypeVar("T")

# A power cap is how a healthy GPU runs under load; these are not.
_SLOWDOWNS = {
    "hardware slowdown",
    "software thermal slowdown",
    "hardware thermal slowdown",
    "hardware power brake",
}
# PCIe allows one bad bit in 10^12. On 16 lanes of generation 5, at 32 GT/s each, that is this many a minute.
_PCIE_REPLAYS_PER_MINUTE = math.ceil(16 * 32e9 * 60 / 1e12)
# HBM's highest rated temperature, for a device that does not report its own limit.
_MEMORY_LIMIT_C = 95
_COOLING = "Check the fans or coolant, the inlet temperature and the heat sink"


@dataclass(frozen=True)
class Observations:
    """What a device has shown since the run began. None stands for what it does not report."""

    reader: Reader
    seconds: float
    loaded: bool  # whether any case has run on it
    first: Counters
    now: Counters
    xids: Mapping[int, int] | None  # how often each came
    throttle_reasons: Collection[str] | None
    hottest_memory_c: float | None
    first_ports: Mapping[str, infiniband.Port]
    ports: Mapping[str, infiniband.Port]


def _known(what: str, now: T | None, first: object = None) -> T:
    """Returns a reading. Skips the check if the device never gave it, and fails if it no longer does."""
    if now is not None:
        return now
    if first is not None:
        raise CaseFailed(
            f"the device has stopped reporting {what}. It was lost or reset: read the kernel's log"
        )
    raise CaseSkipped(f"this device does not report {what}")


def _require_load(seen: Observations) -> None:
    if not seen.loaded:
        raise CaseSkipped("no case has loaded the device yet; put this suite last")


def _ecc(_: HealthParams, seen: Observations) -> Findings:
    first, now = seen.first, seen.now
    if (new := growth("uncorrected ECC errors", first.ecc_uncorrected, now.ecc_uncorrected)) is None:
        raise CaseSkipped("ECC counters are not available on this device")
    corrected = growth("corrected ECC errors", first.ecc_corrected, now.ecc_corrected)
    faults = {
        "uncorrected ECC errors since the run began": new,
        "uncorrected ECC errors before the run, since the last reset": first.ecc_uncorrected,
    }
    notes = {
        "corrected ECC errors during the run": corrected,
        "uncorrected ECC errors over the GPU's life": now.ecc_uncorrected_lifetime,
    }
    more = figures(
        "errors", corrected_errors=corrected, lifetime_uncorrected_errors=now.ecc_uncorrected_lifetime
    )
    return outcome(
        counted(faults), RESET, [Metric("uncorrected_errors", new, "errors", "lower"), *more], counted(notes)
    )


def _slowdown(_: HealthParams, seen: Observations) -> Findings:
    ticks = growth("thermal slowdowns", seen.first.slowdown_ticks, seen.now.slowdown_ticks)
    if ticks is None and seen.throttle_reasons is None:
        raise CaseSkipped("this device does not report thermal slowdown apart from its power cap")
    reasons = sorted(_SLOWDOWNS.intersection(seen.throttle_reasons or ())) + (
        ["thermal slowdown"] if ticks else []
    )
    if not reasons:
        _require_load(seen)
    faults = [f"during the run the device reported {', '.join(reasons)}"] if reasons else []
    advice = "Check the power supplies and their cables" if "hardware power brake" in reasons else _COOLING
    return outcome(faults, advice, [Metric("slowdowns", len(reasons), "kinds", "lower")])


def _xid(_: HealthParams, seen: Observations) -> Findings:
    if not (xids := _known("Xid events", seen.xids)):
        _require_load(seen)
    hardware = {number: HARDWARE_XIDS[number] for number in sorted(xids) if number in HARDWARE_XIDS}
    faults = [f"Xid {number}: {xid.meaning}" for number, xid in hardware.items()]
    notes = [
        f"Xid {n}, {count:,} time(s), is no hardware fault by itself"
        for n, count in xids.items()
        if n not in hardware
    ]
    advice = ". ".join(dict.fromkeys(xid.advice for xid in hardware.values()))
    return outcome(faults, advice, figures("events", xids=sum(xids.values())), notes)


def _remaps(_: HealthParams, seen: Observations) -> Findings:
    repairs = _known("remapped rows or retired pages", seen.now.repairs, seen.first.repairs)
    states = {"has failed": repairs.failed, "is pending": repairs.pending}
    faults = [f"a row remap or page retirement {state}" for state, found in states.items() if found]
    advice = "Have the GPU replaced" if repairs.failed else "Reset the GPU to complete it, and run again"
    notes = counted({"rows remapped or pages retired over the GPU's life": repairs.done})
    return outcome(faults, advice, figures("repairs", lifetime_repairs=repairs.done), notes)


def _pcie_replays(_: HealthParams, seen: Observations) -> Findings:
    new = _known("PCIe replays", growth("PCIe replays", seen.first.pcie_replays, seen.now.pcie_replays))
    many = new > allowed(_PCIE_REPLAYS_PER_MINUTE, seen.seconds)
    faults = [f"{new:,} PCIe replays in {seen.seconds:.0f} s"] if many else []
    notes = counted(
        {"PCIe replays during the run": new, "PCIe replays before the run": seen.first.pcie_replays}
    )
    metrics = figures("replays", replays=new, lifetime_replays=seen.now.pcie_replays)
    return outcome(faults, "Reseat the card and its riser", metrics, notes)


def _gpu_links(params: HealthParams, seen: Observations) -> Findings:
    advice = (
        "Reset the GPUs, and check the bridges or the fabric manager. If the node is built so, set gpu_links"
    )
    if params.gpu_links and not seen.first.links and not seen.now.links:
        return outcome(
            [f"no NVLink or xGMI link is reported, and {params.gpu_links} should be up"], advice, []
        )
    links = _known("NVLink or xGMI links", seen.now.links, seen.first.links)
    first, kind, up = seen.first.links or links, links.kind, len(links.up)
    in_use = bool(up or first.up or links.most_up_on_peers)
    wanted = (up + len(links.down)) * in_use if params.gpu_links is None else params.gpu_links
    if not wanted and not in_use:
        raise CaseSkipped(f"no {kind} link is up, as on a GPU that is not connected to others")
    down = f"; down: {', '.join(map(str, links.down))}" if links.down else ""
    wanted = max(wanted, len(first.up))
    faults = [f"{up} {kind} links are up, and {wanted} should be{down}"] if up < wanted else []
    fatal = growth(f"{kind} recoveries", first.fatal_errors, links.fatal_errors)
    corrected = growth(f"{kind} errors", first.corrected_errors, links.corrected_errors)
    faults += counted({f"{kind} recoveries or uncorrected errors during the run": fatal})
    notes = counted(
        {f"{kind} errors before the run": (first.corrected_errors or 0) + (first.fatal_errors or 0)}
    )
    many = (corrected or 0) > allowed(FEW_ERRORS_PER_MINUTE, seen.seconds)
    (faults if many else notes).extend(counted({f"corrected {kind} errors during the run": corrected}))
    if fatal is None and corrected is None:
        notes.append("the links' error counters are not available")
    return outcome(
        faults, advice, figures("links", links_up=up) + figures("errors", corrected_errors=corrected), notes
    )


def _inforom(_: HealthParams, seen: Observations) -> Findings:
    valid = _known("the state of an inforom", seen.reader.is_inforom_valid())
    faults = [] if valid else ["the inforom, which keeps the GPU's error history, is corrupt"]
    return outcome(faults, "Ask the vendor to reflash it", figures("faults", inforom_faults=len(faults)))


def _power_limit(_: HealthParams, seen: Observations) -> Findings:
    limit = _known("its power limit", seen.now.power_limit_w, seen.first.power_limit_w)
    default = _known("its default power limit", seen.now.default_power_limit_w or None)
    note = f"the power limit is {limit:g} W, lowered from {default:g} W; nvidia-smi or amd-smi can restore it"
    metrics = figures("W", power_limit=limit) + figures("%", share_of_default=round(100 * limit / default, 1))
    return outcome([], "", metrics, [note] if limit < default else [])


def _memory_temperature(_: HealthParams, seen: Observations) -> Findings:
    hottest = _known("its memory's temperature", seen.hottest_memory_c)
    limit = seen.now.memory_limit_c or _MEMORY_LIMIT_C
    faults = [f"the memory reached {hottest:g} °C, and its limit is {limit:g} °C"] if hottest >= limit else []
    if not faults:
        _require_load(seen)
    return outcome(faults, _COOLING, figures("°C", memory_temperature=hottest))


def _gpu_count(params: HealthParams, seen: Observations) -> Findings:
    count = seen.reader.gpu_count()
    if not params.gpus:
        raise CaseSkipped("set gpus to the number of GPUs that the node should have")
    faults = (
        [f"the driver has {count or 0} GPU(s), and the node should have {params.gpus}"]
        if count != params.gpus
        else []
    )
    return outcome(
        faults, "Look for the GPUs in lspci and the kernel's log", figures("GPUs", gpus=count or 0)
    )


def _infiniband(params: HealthParams, seen: Observations) -> Findings:
    return infiniband.judge(params, seen.first_ports, seen.ports, seen.seconds)


def _sensors(_: HealthParams, seen: Observations) -> Findings:
    """Fails a GPU that answers none of the checks that could find a fault in it."""
    if seen.reader.device.vendor == "cpu":
        raise CaseSkipped("this device is no GPU")
    answered = []
    for name, check in _GPU_CHECKS.items():
        with suppress(CaseSkipped):
            with suppress(CaseFailed):
                check(HealthParams(), replace(seen, loaded=True))
            answered.append(name)
    faults = [] if answered else ["the GPU was not checked, as its driver answers no health query"]
    advice = "Install the vendor's management library (NVML or amdsmi), and give this process access to it"
    return outcome(faults, advice, figures("checks", answered=len(answered)))


Check = Callable[[HealthParams, Observations], Findings]
_GPU_CHECKS: Mapping[str, Check] = {
    "ecc": _ecc,
    "slowdown": _slowdown,
    "xid": _xid,
    "remaps": _remaps,
    "pcie_replays": _pcie_replays,
    "gpu_links": _gpu_links,
    "inforom": _inforom,
    "memory_temperature": _memory_temperature,
}
CHECKS: Mapping[str, Check] = {
    **_GPU_CHECKS,
    "power_limit": _power_limit,
    "gpu_count": _gpu_count,
    "infiniband": _infiniband,
    "sensors": _sensors,
}
