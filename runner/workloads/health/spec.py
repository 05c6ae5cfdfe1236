"""Declares `benchmark: health`: checks of a node's counters and sensors, after a load."""

from typing import Annotated

from runner.fields import IN_EVERY_ID, Declared, choice, integer, number
from runner.model.settings import Settings
from runner.spec.workload import KERNEL_BACKENDS, Monitoring, Workload

CHECKS = (
    *("ecc", "slowdown", "link", "xid", "remaps", "pcie_replays", "gpu_links", "inforom", "power_limit"),
    *("memory_temperature", "gpu_count", "infiniband", "sensors"),
)


class HealthParams(Declared):
    check: Annotated[str, choice("What is checked.", *CHECKS), IN_EVERY_ID] = "ecc"
    pcie_width: Annotated[
        int | None, choice("The lanes that the link should have; by default its most.", 1, 2, 4, 8, 16, 32)
    ] = None
    pcie_generation: Annotated[
        int | None, integer("The generation that the link should run at; by default its newest.", maximum=7)
    ] = None
    gpu_links: Annotated[
        int | None, integer("The NVLink or xGMI links that should be up; by default all.", 0, maximum=1024)
    ] = None
    gpus: Annotated[int | None, integer("The GPUs that the node should have.", maximum=1024)] = None
    ib_ports: Annotated[int | None, integer("The InfiniBand ports that should be active.", maximum=1024)] = (
        None
    )
    ib_rate_gbps: Annotated[
        float | None, number("The rate that those ports should have, in Gb/s.", exclusiveMinimum=0)
    ] = None


WORKLOADS = [
    Workload(
        "health",
        "benchmark",
        HealthParams,
        Settings,
        KERNEL_BACKENDS,
        implementation="runner.workloads.health.link:run",
        monitoring=Monitoring(
            "runner.workloads.health.monitor:start", "runner.workloads.health.monitor:judge"
        ),
    )
]
