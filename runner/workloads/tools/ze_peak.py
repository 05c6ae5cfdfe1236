"""Level Zero's ze_peak."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated

from runner.fields import Declared, choice, flag, integer
from runner.model import Case
from runner.model.settings import CountSettings, ToolSettings
from runner.programs.log import Log
from runner.programs.numbers import NUMBER
from runner.programs.section import BANDWIDTH, GFLOPS, GIOPS, LATENCY, Section
from runner.programs.tool import (
    ColdIterations,
    Command,
    DeviceNumber,
    Flags,
    Hardware,
    Iterations,
    Tool,
    extra_flags,
    options,
)
from runner.spec.workload import known_tool

_FLAGS = {
    **{"test": "-t", "driver": "-r", "device": "-d", "iterations": "-i", "cold_iterations": "-w"},
    **{"engine_group": "-g", "engine_index": "-n"},
}
# A group decides the unit, since some versions print GFLOPS after transfer rates.
_GROUPS = {
    "global memory bandwidth": ("global_bw", BANDWIDTH),
    "half precision compute": ("hp_compute", GFLOPS),
    "single precision compute": ("sp_compute", GFLOPS),
    "double precision compute": ("dp_compute", GFLOPS),
    "integer compute": ("int_compute", GIOPS),
    "transfer bandwidth": ("transfer_bw", BANDWIDTH),
}
_HEADING = re.compile(rf"\s*({'|'.join(_GROUPS)})", re.IGNORECASE)
_LABEL = r"(?:float|half|double|int)\d*|enqueue\w+|(?:GPU Copy|System Memory Copy|Kernel (?:la|du))[\w ]+?"
# Notices can come between a label and its figure.
_ROW = re.compile(rf"\s*(?:({_LABEL}) :)?\s*(?:({NUMBER}) \(?(?i:GB/s|GBPS|GFLOPS|us)\)?\s*$)?")
_LINES = (
    rf"\s*+(?:(?i:{'|'.join(_GROUPS)})|(?:{_LABEL}) :|{NUMBER} \(?(?i:GB|GFLOPS|us)"
    r"|\w++ test skipping|\* name :)"
)


_TESTS = "global_bw hp_compute sp_compute dp_compute int_compute transfer_bw kernel_lat"


class ZePeakSettings(ToolSettings, CountSettings):
    pass


class ZePeakParams(Declared):
    test: Annotated[str, choice("The group of tests.", "all", *_TESTS.split())] = "all"
    driver: Annotated[int | None, integer("The Level Zero driver's number.", 0)] = None
    device: DeviceNumber = None
    sub_device: Annotated[int | None, integer("Measure only this tile of the device.", 0)] = None
    explicit_scaling: Annotated[bool, flag("Spread the work over the tiles.")] = False
    engine_group: Annotated[int | None, integer("The command queue group.", 0)] = None
    engine_index: Annotated[int | None, integer("The queue within that group.", 0)] = None
    iterations: Iterations = None
    cold_iterations: ColdIterations = None
    flags: Flags = None


class ZePeak(Tool):
    params_type = ZePeakParams
    vendors = ("intel",)
    device_params = ("device", "sub_device")
    inputs = ("ze_global_bw.spv",)
    # Given a device or an engine that is not there, it says so and measures another.
    failures = (
        r"^(?:Specified .* not valid|Failed to load binary|terminate called)",
        "disabling fixed dispatch",
    )

    def command(self, case: Case, hardware: Hardware) -> Command:
        params, env = case.params_as(ZePeakParams), {}
        if "-e" in (flags := extra_flags(params.flags)):
            raise ValueError("with -e, ze_peak takes microseconds for nanoseconds in its rates")
        if params.engine_index is not None and params.engine_group is None:
            raise ValueError("engine_index has no effect without engine_group")
        if params.sub_device is not None:
            if params.explicit_scaling:
                raise ValueError("explicit_scaling uses every sub-device, so it cannot go with sub_device")
            mask = f"{params.device or 0}.{params.sub_device}"
            env = {"ZE_AFFINITY_MASK": mask, "ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE"}
            params = replace(params, device=None)
        values = vars(params) | {"test": params.test != "all" and params.test}
        # Older versions swallow the argument after -x.
        last = ["-x"] if params.explicit_scaling else []
        return Command(("ze_peak",), [*options(values, _FLAGS), *flags, *last], env)

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        section: Section | None = None
        quantity, label, details = BANDWIDTH, None, {}
        for line in log.lines(_LINES):
            heading, row = _HEADING.match(line), _ROW.match(line)
            assert row
            group = None
            if heading:
                group, quantity = _GROUPS[heading[1].lower()]
            elif "test skipping" in line:
                group = line.split()[0]
            elif "* name :" in line:
                details = {"device_name": line.partition(":")[2].strip()}
            elif (row[1] or "").startswith("Kernel") and (not section or quantity != LATENCY):
                group, quantity = "kernel_lat", LATENCY
            if section and label and (group or row[1]):
                section.fail(f"'{label}' has no figure")
            if group:
                yield from _finished(section)
                section, label = Section({"test": group}, details=dict(details)), None
                section.skipped = line.strip() if "test skipping" in line else None
            label = row[1] or label
            if section and label and row[2]:
                section.add(quantity, row[2], labels={"test": section.params["test"], "variant": label})
                label = None
        if section and label:
            section.fail(f"'{label}' has no figure")
        yield from _finished(section)


def _finished(section: Section | None) -> Iterator[Section]:
    if section:
        if not section.metrics and not section.skipped:
            section.fail(f"{section.params['test']} started, but printed no row")
        yield section


WORKLOADS = [known_tool("ze_peak", ZePeak(), ZePeakSettings, scope="link")]
