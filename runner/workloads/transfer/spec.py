"""The benchmarks of what passes between host and device."""

from runner.model import Case
from runner.spec.declare import Workload, choice, flag
from runner.workloads.memory.spec import KERNEL_BACKENDS, size

# nvbandwidth's names.
COPIES = [
    f"{direction}{both}_memcpy_{engine}"
    for engine in ("ce", "sm")
    for both in ("", "_bidirectional")
    for direction in ("host_to_device", "device_to_host")
]
COPY_BYTES, RING_BYTES = 2**28, 2**21
DEFAULT_BYTES = {
    **dict.fromkeys(COPIES, COPY_BYTES),
    "device_local_copy": 2**30,
    "host_device_latency_sm": RING_BYTES,
}
MAX_SHARED_BYTES = 2**31
_MIN_RING_BYTES = 2**18


def _check(case: Case) -> None:
    test, size_bytes = case.params["test"], case.params.get("size_bytes")
    if case.params.get("host_memory") == "pageable" and test not in COPIES[:2]:
        raise ValueError(f"pageable memory works only with {' and '.join(COPIES[:2])}")
    if size_bytes and test not in DEFAULT_BYTES:
        raise ValueError(f"size_bytes has no effect on {test}")
    if size_bytes and test == "host_device_latency_sm" and size_bytes < _MIN_RING_BYTES:
        raise ValueError(f"below {_MIN_RING_BYTES >> 10} KiB, {test} would time the device's cache")


_TRANSFER = {
    "test": choice(
        "What to measure.", *COPIES, "device_local_copy", "host_device_latency_sm", "launch_latency"
    ),
    "size_bytes": size(
        "Of one copy: 256 MiB by default, 1 GiB on the device, 2 MiB for latency.", 16, multipleOf=16
    ),
    "host_memory": choice("The host buffer's kind.", "pinned", "pageable", default="pinned"),
}
_SHARED = {
    "test": choice(
        "Who copies, the GPU or the host's memcpy, and which way.",
        *("gpu_copy_to_shared", "gpu_copy_from_shared", "system_copy_to_shared", "system_copy_from_shared"),
    ),
    "size_bytes": size("Of one copy.", 16, multipleOf=16, maximum=MAX_SHARED_BYTES, default=COPY_BYTES),
    "sub_devices": flag("Measure each part of a device that OpenCL can partition.", default=False),
}

WORKLOADS = [
    Workload(
        name,
        "benchmark",
        params,
        backends=KERNEL_BACKENDS,
        defaults={"test": params["test"]["enum"][0]},
        check=check,
        implementation=f"runner.workloads.transfer.{'host' if name == 'transfer' else 'shared'}:run",
        scope="link",
    )
    for name, params, check in (("transfer", _TRANSFER, _check), ("shared_memory", _SHARED, None))
]
