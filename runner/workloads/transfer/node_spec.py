"""The benchmarks of what passes among a node's GPUs, and between all of them and the host."""

from runner.model import Case
from runner.spec.declare import Workload, choice
from runner.workloads.memory.spec import KERNEL_BACKENDS, size

# nvbandwidth's names.
LATENCY = "device_to_device_latency_sm"
_STEMS = (
    *(f"{way}{both}_memcpy" for both in ("", "_bidirectional") for way in ("all_to_host", "host_to_all")),
    *(
        f"{pattern}_{access}"
        for pattern in (
            "device_to_device_memcpy",
            "device_to_device_bidirectional_memcpy",
            "all_to_one",
            "one_to_all",
        )
        for access in ("read", "write")
    ),
)
TESTS = (*(f"{stem}_{engine}" for engine in ("ce", "sm") for stem in _STEMS), LATENCY)


def _check(case: Case) -> None:
    if case.params["test"] == LATENCY and "size_bytes" in case.params:
        raise ValueError(f"size_bytes has no effect on {LATENCY}")


WORKLOADS = [
    Workload(
        "node_transfer",
        "benchmark",
        {
            "test": choice("What to measure.", *TESTS),
            "size_bytes": size("Of one copy: 256 MiB by default.", 16, multipleOf=16),
        },
        backends=KERNEL_BACKENDS,
        defaults={"test": TESTS[0]},
        check=_check,
        implementation="runner.workloads.transfer.node:run",
        scope="node",
    )
]
