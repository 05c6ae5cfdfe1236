"""Checks the PCIe link's width and generation while it carries copies. An idle link may slow down."""

import time
from typing import Any

from runner.errors import CaseSkipped
from runner.harness.bench import Bench
from runner.model import Case, Findings, Metric
from runner.workloads.health.counters import reader_of
from runner.workloads.health.outcome import outcome
from runner.workloads.health.spec import HealthParams

_COPY_BYTES, _COPIES = 2**24, 64
# How long a link may take to reach its full speed under load.
WAKING_SECONDS = 2.0


def run(case: Case, bench: Bench) -> Findings:
    params, backend = case.params_as(HealthParams), bench.kernels
    if not bench.history.first_state.get("pcie_max_width"):
        raise CaseSkipped("this device reports no PCIe link")
    copy = backend.copy(backend.allocate(_COPY_BYTES), backend.allocate_host(_COPY_BYTES))
    recording, end = backend.record([copy] * _COPIES), time.monotonic() + WAKING_SECONDS
    backend.submit([recording])()
    while True:
        pending = backend.submit([recording])
        state = bench.sensors.state() | reader_of(backend.device).pcie_generations()
        pending()
        found = _judge(params, state)
        if not found.is_failure or time.monotonic() >= end:
            return found


def _judge(params: HealthParams, state: dict[str, Any]) -> Findings:
    if "pcie_width" not in state:
        raise CaseSkipped("this device does not report its current PCIe link width")
    width, wanted_width = state["pcie_width"], params.pcie_width or state["pcie_max_width"]
    generation, newest = state.get("pcie_generation"), state.get("pcie_max_generation", 0)
    wanted_generation = params.pcie_generation or newest
    faults, notes = list[str](), list[str]()
    if width < wanted_width:
        faults.append(f"the PCIe link is x{width}, and should be x{wanted_width}")
    if not generation:
        (faults if params.pcie_generation else notes).append("the link's generation is not reported")
    elif generation < wanted_generation:
        faults.append(
            f"the PCIe link runs at generation {generation} under load, and should at {wanted_generation}"
        )
    elif generation < newest:
        notes.append(f"the link runs at generation {generation} of {newest}")
    advice = "Reseat the card and its riser. If the slot is built so, set pcie_width or pcie_generation"
    return outcome(faults, advice, [Metric("pcie_width", width, "lanes", "higher")], notes)
