"""Checks of what a device says about itself, after other suites have loaded it."""

from runner.spec.declare import Workload, choice
from runner.workloads.memory.spec import KERNEL_BACKENDS

_PARAMS = {
    "check": choice(
        "Fail on new uncorrected ECC errors, on thermal or hardware slowdown, or on a narrow PCIe link.",
        *("ecc", "slowdown", "link"),
    ),
    "pcie_width": choice("The lanes that the link should have; by default its most.", 1, 2, 4, 8, 16, 32),
}

WORKLOADS = [
    Workload(
        "health",
        "benchmark",
        _PARAMS,
        backends=KERNEL_BACKENDS,
        defaults={"check": "ecc"},
        implementation="runner.workloads.health.run:run",
    )
]
