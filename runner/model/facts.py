"""The types of the facts that runs and results record: environment, request, method and details.

They are typed dictionaries, because users read them as the mappings of the JSON results. A workload
adds keys of its own by subclassing `MethodFacts` or `DetailFacts`, or through `extended`.
"""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, TypeVar, cast

R = TypeVar("R", bound=Mapping[str, object])
Params = Mapping[str, Any]  # a case's parameters, by name


class DeviceState(TypedDict, total=False):
    """A device's limits, link and counters, as far as its driver tells them."""

    host_link: str
    pcie_generation: int
    pcie_max_generation: int
    pcie_width: int
    pcie_max_width: int
    ecc_corrected: int
    ecc_uncorrected: int
    slowdown_ticks: int
    power_limit_w: float
    max_clock_mhz: float
    max_memory_clock_mhz: float
    memory_bus_bits: int
    memory_gb_per_s: float
    vbios: str


class DeviceFacts(TypedDict, total=False):
    """The fields of a `Device`, with its libraries' versions and its state when the run began."""

    id: str
    index: int
    vendor: str
    name: str
    families: Sequence[str]
    bus_id: str | None
    memory_bytes: int | None
    driver: str | None
    libraries: dict[str, str]
    state: DeviceState


class HostFacts(TypedDict, total=False):
    os: str
    kernel: str
    cpu: str
    cpu_cores: int
    memory_bytes: int | None
    python: str
    rocm: str


class EnvironmentFacts(TypedDict):
    """Where a run took place."""

    configs: list[str]
    devices: dict[str, DeviceFacts]  # by id
    runner: NotRequired[str]  # the version
    host: NotRequired[HostFacts]
    final_state: NotRequired[Mapping[str, DeviceState]]  # by device id
    log: NotRequired[str]  # the file, for a run that `runner parse` made


class RequestFacts(TypedDict, total=False):
    """The configs and flags that a run was given."""

    configs: Sequence[str]
    family: str | None
    overrides: Sequence[str]
    sets: Sequence[str]
    filters: Sequence[str]
    backend: str | None
    device: str | None
    bin_dir: str | None
    library: str | None
    timing: str | None
    env_files: Sequence[str]
    variables: Mapping[str, str]  # a digest of each variable that those files set, but for secrets
    check: bool
    baseline: str | None
    upload: bool
    trial: bool
    nightly: bool  # `runner nightly` made the run
    build: str  # its --build command
    build_directory: str  # where that ran
    repository: str  # the root of the git checkout that holds that directory
    a: Sequence[str]  # the --a and --b flags of `runner ab`
    b: Sequence[str]


class MethodFacts(TypedDict, total=False):
    """How a case was measured. It also holds each setting that starts a new series (`model.settings`)."""

    timing: str
    rule: int  # the version of the stopping rule, where an earlier one gave other figures
    program: str
    initialization: str
    cache: str
    size_bytes: int


class Measurement(TypedDict, total=False):
    stop: str
    samples: int
    launches: int
    warmup_seconds: float
    timed_seconds: float
    decay_percent: float
    burst_time_us: float
    burst_gflops: float


class Telemetry(TypedDict, total=False):
    clock_mhz: float
    memory_clock_mhz: float
    power_w: float
    temperature_c: float
    throttle_reasons: list[str]
    energy_j: float  # of one call
    gflops_per_joule: float


class Peak(TypedDict):
    of: str  # what sets the limit, such as "memory"
    value: float
    percent: float


class DetailFacts(TypedDict, total=False):
    """What a result tells beside its figures."""

    measurement: Measurement
    telemetry: Telemetry
    verification: Mapping[str, object]
    command: str
    scope: str  # "node" for a case that had every GPU
    node_gpus: int  # how many the driver had, at a health check
    fits_in_cache: bool
    peak: Peak
    peak_gflops: float
    ranks: int
    relative_to: Params  # the suite's key
    version: str  # as the program printed it
    repeats: Mapping[str, object]


# A decoder would drop the keys that a TypedDict lacks, such as a workload's own or a later release's.
# So the fields of stored records are checked as these types, and decoded as plain dicts.
if TYPE_CHECKING:
    Environment = EnvironmentFacts
    Request = RequestFacts
    Method = MethodFacts
    Details = DetailFacts
else:
    Environment = Request = Method = Details = dict[str, Any]


def extended(record: R, more: Mapping[str, object]) -> R:
    """Returns a method or details with further keys, which only the workload that adds them reads."""
    return cast(R, {**record, **more})
