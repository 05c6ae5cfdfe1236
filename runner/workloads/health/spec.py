"""Checks of what a device says about itself, after other suites have loaded it."""

from dataclasses import dataclass
from typing import Annotated

from runner.fields import IN_EVERY_ID, choice
from runner.model.settings import Settings
from runner.spec.workload import KERNEL_BACKENDS, Workload


@dataclass(frozen=True, kw_only=True)
class HealthParams:
    check: Annotated[
        str,
        choice(
            "Fail on new uncorrected ECC errors, on thermal or hardware slowdown, or on a narrow PCIe link.",
            *("ecc", "slowdown", "link"),
        ),
        IN_EVERY_ID,
    ] = "ecc"
    pcie_width: Annotated[
        int | None, choice("The lanes that the link should have; by default its most.", 1, 2, 4, 8, 16, 32)
    ] = None


WORKLOADS = [
    Workload(
        "health",
        "benchmark",
        HealthParams,
        Settings,
        KERNEL_BACKENDS,
        implementation="runner.workloads.health.run:run",
    )
]
