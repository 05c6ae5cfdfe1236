"""Reads the node's InfiniBand ports from sysfs, and judges their state, rate and error counters."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median_low

from runner.devices.sysfs import read_line
from runner.errors import CaseSkipped
from runner.model import Findings
from runner.workloads.health.outcome import FEW_ERRORS_PER_MINUTE, allowed, figures, outcome
from runner.workloads.health.spec import HealthParams

# Any growth of these is a fault. The others count damaged symbols and packets, of which a few are normal.
_LINK_FAILURES = ("link_downed", "link_error_recovery", "local_link_integrity_errors")
_DAMAGE = ("symbol_error", "port_rcv_errors")
_ADVICE = "Reseat or replace the cable, and check the switch's port and the subnet manager"


@dataclass(frozen=True)
class Port:
    model: str  # of the adapter
    state: str  # DOWN, INIT, ARMED or ACTIVE
    rate_gbps: float
    lanes: int
    errors: Mapping[str, int]


def ports(root: Path) -> dict[str, Port]:
    """Returns the ports by name, as in mlx5_0:1. Those that carry Ethernet are left out."""
    found = {}
    for folder in sorted(root.glob("sys/class/infiniband/*/ports/*")):
        if read_line(folder / "link_layer") != "InfiniBand":
            continue
        adapter = folder.parent.parent
        rate = re.match(r"([\d.]+) Gb/sec \((\d+)X", read_line(folder / "rate"))
        counts = {name: read_line(folder / "counters" / name) for name in (*_LINK_FAILURES, *_DAMAGE)}
        found[f"{adapter.name}:{folder.name}"] = Port(
            model=read_line(adapter / "board_id"),
            state=read_line(folder / "state").rpartition(" ")[2],
            rate_gbps=float(rate[1]) if rate else 0,
            lanes=int(rate[2]) if rate else 0,
            errors={name: int(count) for name, count in counts.items() if count.isdigit()},
        )
    return found


def judge(
    params: HealthParams, first: Mapping[str, Port], now: Mapping[str, Port], seconds: float
) -> Findings:
    active = {name: port for name, port in now.items() if port.state == "ACTIVE"}
    faults = [
        f"{name} was active when the run began, and is now {now[name].state if name in now else 'gone'}"
        for name, port in first.items()
        if port.state == "ACTIVE" and name not in active
    ]
    faults += [
        f"{name} has a link, but stays in {port.state}"
        for name, port in now.items()
        if port.state in ("INIT", "ARMED") and not params.ib_ports
    ]
    faults += _rate_faults(params, active)
    uncabled = [name for name, port in now.items() if port.state == "DOWN"]
    if not active and not faults:
        raise CaseSkipped(
            f"no InfiniBand port has a link: {', '.join(uncabled)}"
            if now
            else "this node has no InfiniBand port"
        )
    notes = [f"down, as if uncabled: {', '.join(uncabled)}"] if uncabled else []
    new_errors = 0
    for name, port in active.items():
        before = first.get(name, port).errors
        for counter, count in port.errors.items():
            new = count - before.get(counter, count)
            new = count if new < 0 else new  # the subnet manager may clear the counters at any time
            limit = 0 if counter in _LINK_FAILURES else allowed(FEW_ERRORS_PER_MINUTE, seconds)
            new_errors += new
            if new:
                (faults if new > limit else notes).append(f"{name} {counter} grew by {new:,}")
            elif count:
                notes.append(f"{name} {counter} before the run: {count:,}")
    lifetime = sum(sum(port.errors.values()) for port in active.values())
    metrics = figures("ports", active_ports=len(active)) + figures(
        "errors", errors=new_errors, lifetime_errors=lifetime
    )
    return outcome(faults, _ADVICE, metrics, notes)


def _rate_faults(params: HealthParams, active: Mapping[str, Port]) -> Iterator[str]:
    slow = {
        name: f"{name} runs at {port.rate_gbps:g} Gb/s on {port.lanes} lane(s), {shortfall}"
        for name, port in active.items()
        if (shortfall := _shortfall(params, port, list(active.values())))
    }
    # Where the config counts the ports that matter, others may be slower, as those for storage often are.
    wanted, sound = (
        params.ib_ports or (0 if active or not params.ib_rate_gbps else 1),
        len(active) - len(slow),
    )
    if sound < wanted:
        yield f"{sound} InfiniBand port(s) are active at full rate, and {wanted} should be"
    if sound < wanted or not params.ib_ports:
        yield from slow.values()


def _shortfall(params: HealthParams, port: Port, active: Sequence[Port]) -> str | None:
    if params.ib_rate_gbps:
        return f"and should at {params.ib_rate_gbps:g}" if port.rate_gbps < params.ib_rate_gbps else None
    usual = median_low(each.rate_gbps for each in active if each.model == port.model)
    if port.rate_gbps < usual:
        return f"and most ports of its model run at {usual:g}"
    return "which is a degraded width" if port.lanes == 1 else None
