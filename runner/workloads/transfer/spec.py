"""The benchmarks of what passes between the host and a device, and among a node's devices."""

from typing import Annotated, Any, Literal

from runner.fields import IN_EVERY_ID, Declared, byte_size, choice, flag
from runner.model import Case
from runner.model.settings import TimedSettings
from runner.spec.workload import KERNEL_BACKENDS, Workload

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
NODE_TESTS = (*(f"{stem}_{engine}" for engine in ("ce", "sm") for stem in _STEMS), LATENCY)


class TransferParams(Declared):
    test: Annotated[
        str,
        choice("What to measure.", *COPIES, "device_local_copy", "host_device_latency_sm", "launch_latency"),
        IN_EVERY_ID,
    ] = COPIES[0]
    size_bytes: Annotated[
        int | None,
        byte_size(
            "Of one copy: 256 MiB by default, 1 GiB on the device, 2 MiB for latency.", 16, multipleOf=16
        ),
    ] = None
    host_memory: Annotated[
        Literal["pinned", "pageable"], choice("The host buffer's kind.", "pinned", "pageable")
    ] = "pinned"


class SharedMemoryParams(Declared):
    test: Annotated[
        str,
        choice(
            "Who copies, the GPU or the host's memcpy, and which way.",
            *(
                "gpu_copy_to_shared",
                "gpu_copy_from_shared",
                "system_copy_to_shared",
                "system_copy_from_shared",
            ),
        ),
        IN_EVERY_ID,
    ] = "gpu_copy_to_shared"
    size_bytes: Annotated[int, byte_size("Of one copy.", 16, multipleOf=16, maximum=MAX_SHARED_BYTES)] = (
        COPY_BYTES
    )
    sub_devices: Annotated[bool, flag("Measure each part of a device that OpenCL can partition.")] = False


class NodeTransferParams(Declared):
    test: Annotated[str, choice("What to measure.", *NODE_TESTS), IN_EVERY_ID] = NODE_TESTS[0]
    size_bytes: Annotated[int | None, byte_size("Of one copy: 256 MiB by default.", 16, multipleOf=16)] = None


def _check(case: Case) -> None:
    params = case.params_as(TransferParams)
    if params.host_memory == "pageable" and params.test not in COPIES[:2]:
        raise ValueError(f"pageable memory works only with {' and '.join(COPIES[:2])}")
    if params.size_bytes and params.test in ("launch_latency", LATENCY):
        raise ValueError(f"size_bytes has no effect on {params.test}")
    if params.size_bytes and params.test == "host_device_latency_sm" and params.size_bytes < _MIN_RING_BYTES:
        raise ValueError(f"below {_MIN_RING_BYTES >> 10} KiB, {params.test} would time the device's cache")


def _workload(name: str, module: str, params: type, **more: Any) -> Workload:
    implementation = f"runner.workloads.transfer.{module}:run"
    return Workload(
        name, "benchmark", params, TimedSettings, KERNEL_BACKENDS, implementation=implementation, **more
    )


WORKLOADS = [
    _workload("transfer", "host", TransferParams, check=_check, scope="link"),
    _workload("shared_memory", "shared", SharedMemoryParams, scope="link"),
    _workload("node_transfer", "node", NodeTransferParams, check=_check, scope="node"),
]
