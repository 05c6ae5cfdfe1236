"""Decides on which device, and through which back end, each case runs."""

import os
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from runner.devices import backends, rocm
from runner.errors import UsageError
from runner.execute.launch import Finder, command_line, showing_only
from runner.families import Chain
from runner.model import Case, Device, Job
from runner.model.variables import BLAS_LIBRARY, with_variables
from runner.plan.expand import select
from runner.programs.tool import Hardware
from runner.spec import registry
from runner.spec.registry import scope_of, tool_of, workload_of
from runner.spec.workload import NATIVE
from runner.workflow.machine import Machine
from runner.workflow.selection import Planner, Selection
from runner.workflow.spans import cases_for_job


class _Placer:
    """Makes jobs of a selection's cases. Unless `strict`, it only plans, and needs no device or program."""

    def __init__(self, selection: Selection, machine: Machine, strict: bool) -> None:
        self.selection, self.machine, self._strict = selection, machine, strict
        self.planner = Planner(replace(selection, filters=()))  # a filter may name a test yet to be listed
        self.asked = selection.asked_family()
        self.on_cpu = selection.backend == "cpu" or self.asked == ("cpu",)
        self.finder = Finder(selection.bin_dir, strict)
        self._rocm_variables = rocm.worker_variables(selection.bin_dir)
        self.library = selection.anchored().library

    def devices(self) -> list[Device]:
        return self.machine.choose(self.selection.device, self.on_cpu)

    def chain(self, needed: bool) -> Chain:
        """Returns the families that a plan is for. Detecting them takes a process, so only if `needed`."""
        if self.asked or self.selection.backend == NATIVE or not needed:
            return self.asked or ()
        return self.devices()[0].families if self.on_cpu or not self.machine.survey.trouble else ()

    def cases(self, chain: Chain) -> list[Case]:
        cases = self.planner.cases(chain)
        suites = [suite for config in self.planner.configs for suite in config.resolve(chain)]
        if any(suite.workload.kind == "tool" for suite in suites):
            from runner.workflow.programs import discover  # slow to import, and other plans start no program

            cases = discover(cases, suites, self.finder, self._strict)
        return select(cases, self.selection.filters)

    def is_native(self, case: Case, chain: Chain) -> bool:
        """Whether the native back end takes a case, which may be to skip it."""
        workload, backend = workload_of(case), self.selection.backend
        if not workload.tool or not workload.implementation:
            return bool(workload.tool)
        if backend != "auto":
            return backend == NATIVE
        if self.library and _calls_blas(case):
            return False
        # A vendor's own program is preferred on that vendor's GPUs, where it is there or was asked for.
        tool = workload.tool
        if not chain or chain[0] not in tool.vendors or (tool.refusal(case, chain) and _is_installed("cupy")):
            return False
        names = self.finder.names(tool.command(case, Hardware(chain[0])), case)
        return bool(self.finder.binding(names, case) or self.finder.find(names, case.directory))

    def node_devices(self) -> tuple[int, tuple[Device, ...]]:
        """Returns how many GPUs a case of the whole node has, and which they are if --device names them."""
        if self.selection.device and (self._strict or self.machine.survey.gpus):
            return len(devices := self.devices()), tuple(devices)
        return len(self.machine.survey.gpus) or 1, ()

    def job(self, case: Case, device: Device) -> Job:
        # Without a GPU, only a program that was asked for by name can tell whether there is one after all.
        stands_in = device.vendor != "amd" and self.selection.backend == NATIVE
        chain = (self.asked or ()) if stands_in else device.families
        node = self.node_devices() if scope_of(case) == "node" else (1, ())
        if not self.is_native(case, chain):
            _check_family(self.asked, device)
            if self.library and _calls_blas(case):
                case = with_variables(case, {BLAS_LIBRARY: self.library})
            if device.vendor == "amd":
                case = with_variables(case, self._rocm_variables)
            return Job(
                case, choose_backend(case.workload, self.selection.backend, device), device, None, *node
            )
        refusal = tool_of(case).refusal(case, chain)
        if not (
            refusal
            or case.settings.skip
            or device.vendor == "cpu"
            or tool_of(case).runs_on(case, device.vendor)
        ):
            device = self.machine.cpus()[0]  # its figures are not this GPU's
        return Job(case, NATIVE, device, refusal, *node)


@dataclass(frozen=True)
class PlannedCommand:
    case: Case
    skip: str | None = None  # why the case would be skipped
    line: str | None = None  # for a shell, if a program would run the case


def plan(selection: Selection, machine: Machine | None = None) -> list[Case]:
    """Returns the cases that `run` would measure on the first device. It needs no device or program."""
    placer = _Placer(selection, machine or Machine(), strict=False)
    return placer.cases(placer.chain(needed=bool(placer.planner.families())))


def plan_commands(selection: Selection) -> list[PlannedCommand]:
    """Returns the planned cases, each with its program's command line if one would run it."""
    placer = _Placer(selection, Machine(), strict=False)
    chain = placer.chain(needed=True)
    planned = []
    for case in placer.cases(chain):
        if not placer.is_native(case, chain):
            if selection.backend == NATIVE:
                raise _cannot_run(NATIVE, case.workload)
            planned.append(PlannedCommand(case, case.settings.skip))
        elif skip := case.settings.skip or tool_of(case).refusal(case, chain):
            planned.append(PlannedCommand(case, skip))
        else:
            gpus, named = placer.node_devices() if scope_of(case) == "node" else (1, ())
            command = tool_of(case).command(case, Hardware((*chain, "cpu")[0], gpus))
            invocation = placer.finder.invocation(
                command, case, showing_only(named, os.environ) if named else {}
            )
            planned.append(PlannedCommand(case, line=command_line(invocation, case)))
    return planned


def place(
    selection: Selection, machine: Machine, programs_required: bool = True, nodes: int | None = None
) -> list[Job]:
    """Returns a run's jobs. Raises UsageError rather than let one kind of device stand in for another."""
    placer = _Placer(selection, machine, strict=True)
    if not placer.on_cpu and selection.backend != NATIVE and machine.survey.trouble:
        raise UsageError(f"{machine.survey.trouble}. To measure the CPU instead, pass --family cpu")
    devices = placer.devices()
    # rocblas-bench needs a GPU, so where none was detected the CPU's smaller sizes are not meant.
    unknown = selection.backend == NATIVE and devices[0].vendor == "cpu"
    chains = {device: placer.asked or (() if unknown else device.families) for device in devices}
    plans = {chain: cases_for_job(placer.cases(chain), nodes) for chain in set(chains.values())}
    jobs: dict[tuple[str, str], Job] = {}
    for device, chain in chains.items():
        for case in plans[chain]:
            if device == devices[0] or scope_of(case) != "node":  # a case that needs the whole node runs once
                job = placer.job(case, device)
                jobs.setdefault(job.key, job)
    if placer.library:
        _check_library(placer.library, list(jobs.values()))
    if programs_required:
        from runner.workflow.programs import require_programs

        require_programs([job for job in jobs.values() if not job.skip_reason], placer.finder)
    return list(jobs.values())


def _calls_blas(case: Case) -> bool:
    return ".blas." in workload_of(case).library


def _check_library(path: str, jobs: list[Job]) -> None:
    if not Path(path).is_file():
        problem = "this is a folder; name the shared library in it" if Path(path).is_dir() else "no such file"
        raise UsageError(f"--library {path}: {problem}")
    if not any(job.backend != NATIVE and _calls_blas(job.case) for job in jobs):
        raise UsageError(
            "--library is for built-in BLAS benchmarks on the cupy, opencl or cpu back end, and none is "
            "selected. A program loads its own library: choose it with --bin-dir, or with LD_LIBRARY_PATH"
        )


def _check_family(asked: Chain | None, device: Device) -> None:
    if asked and asked[-1] not in device.families:
        here = f"{device.name} is {', '.join(device.families)}"
        raise UsageError(
            f"family {asked[-1]} was asked for (--family or AMDGPU_FAMILIES), but {here}; "
            "install that GPU and its driver, or use `runner plan` to see its cases"
        )


@cache
def _is_installed(backend: str) -> bool:
    return backend != "cupy" or bool(find_spec("cupy"))


def _cannot_run(backend: str, workload: str) -> UsageError:
    able = registry.named(workload).backends
    return UsageError(f"the {backend} back end cannot run {workload}; choose from: {', '.join(able)}")


@cache
def choose_backend(workload: str, asked: str, device: Device) -> str:
    """Chooses the back end, of those that run in a worker, for a built-in benchmark."""
    able = [name for name in registry.named(workload).backends if name in backends.VENDORS]
    if asked != "auto" and asked not in able:
        raise _cannot_run(asked, workload)
    fitting = [name for name in able if asked in ("auto", name) and device.vendor in backends.VENDORS[name]]
    if not fitting and asked != "auto":
        vendors = " or ".join(backends.VENDORS[asked])
        raise UsageError(
            f"the {asked} back end needs a GPU from {vendors}, and found {device.name}; "
            "install the GPU's driver and this package's cuda12, cuda13 or rocm extra"
        )
    if not fitting:
        raise UsageError(
            f"no back end runs {workload} on {device.name}; to measure the CPU, pass --family cpu"
        )
    # When none is installed, opening the best one says what to install.
    return next(filter(_is_installed, fitting), fitting[0])
