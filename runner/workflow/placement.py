"""Decides on which device, and through which back end, each case runs."""

import os
from dataclasses import replace
from functools import cache, cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from runner.devices import backends
from runner.errors import CaseSkipped, UsageError
from runner.families import Chain
from runner.model import Case, Device, Job
from runner.plan.expand import select
from runner.spec import registry
from runner.spec.programs import NATIVE, adapt, scope_of
from runner.workflow.machine import Machine
from runner.workflow.selection import Planner, Selection

if TYPE_CHECKING:
    from runner.execute.launch import Finder

# Elsewhere rocBLAS takes a request for tf32, and runs f32.
_TF32_FAMILIES = ("gfx94x", "gfx95x")


def _is_benchmark(case: Case) -> bool:
    return registry.workloads()[case.workload].kind == "benchmark"


class _Placer:
    """Unless `strict`, it only plans, and does without whatever is not here."""

    def __init__(self, selection: Selection, machine: Machine, strict: bool) -> None:
        self.selection, self.machine, self._strict = selection, machine, strict
        self.planner = Planner(replace(selection, filters=()))  # a filter may name a test yet to be listed
        self.asked = selection.asked_family()
        self.on_cpu = selection.backend == "cpu" or self.asked == ("cpu",)

    @cached_property
    def finder(self) -> "Finder":
        from runner.execute.launch import Finder

        return Finder(self.selection.bin_dir, self._strict)

    def devices(self) -> list[Device]:
        return self.machine.choose(self.selection.device, self.on_cpu)

    def chain(self, needed: bool) -> Chain:
        """The families that a plan is for. Finding them out takes a process, so only if `needed`."""
        if self.asked or self.selection.backend == NATIVE or not needed:
            return self.asked or ()
        return self.devices()[0].families if self.on_cpu or not self.machine.survey.trouble else ()

    def cases(self, chain: Chain) -> list[Case]:
        cases = self.planner.cases(chain)
        suites = [suite for config in self.planner.configs for suite in config.resolve(chain)]
        if any(suite.workload.kind == "tool" for suite in suites):
            from runner.workflow.programs import discover

            cases = discover(cases, suites, self.finder, self._strict)
        return select(cases, self.selection.filters)

    def natively(self, case: Case, chain: Chain) -> Case | None:
        """The case as the native back end takes it, which may be to skip it. None leaves it to another."""
        if not _is_benchmark(case):
            return self._over_the_node(case) if scope_of(case) == "node" else case
        backend = self.selection.backend
        if backend not in ("auto", NATIVE) or NATIVE not in registry.workloads()[case.workload].backends:
            return None
        programs = [case.settings.get("program", "rocblas-bench")]
        if backend == "auto" and not ("amd" in chain and self.finder.find(programs, case.directory)):
            return None
        try:
            adapt(case)
            if (
                case.params["precision"] == "tf32"
                and chain[:1] == ("amd",)
                and set(chain).isdisjoint(_TF32_FAMILIES)
            ):
                raise CaseSkipped("rocBLAS has tf32 only on gfx942 and gfx950")
        except CaseSkipped as reason:
            if backend == "auto" and _is_installed("cupy"):
                return None
            return replace(case, settings={"skip": str(reason), **case.settings})
        return case

    def _over_the_node(self, case: Case) -> Case:
        """A whole-node case has every GPU, unless --device names some."""
        from runner.execute.launch import showing_only

        if not self.selection.device or not (self._strict or self.machine.survey.gpus):
            added: dict[str, Any] = {"node_gpus": len(self.machine.survey.gpus) or 1}
        else:
            devices = self.devices()
            env = showing_only(devices, os.environ) | case.settings.get("env", {})
            added = {"node_gpus": len(devices), "devices": [device.id for device in devices], "env": env}
        return replace(case, settings={**case.settings, **added})

    def job(self, case: Case, device: Device) -> Job:
        # Without a GPU, only a program that was asked for by name can tell whether there is one after all.
        stands_in = device.vendor != "amd" and self.selection.backend == NATIVE
        native = self.natively(case, (self.asked or ()) if stands_in else device.families)
        if not native:
            _check_family(self.asked, device)
            case = self._over_the_node(case) if scope_of(case) == "node" and self.selection.device else case
            return Job(case, _backend(case.workload, self.selection.backend, device), device)
        if "skip" not in native.settings and device.vendor != "cpu":
            tool, adapted = adapt(native)
            if not tool.runs_on(adapted, device.vendor):  # its figures are not this GPU's
                device = self.machine.cpus()[0]
        return Job(native, NATIVE, device)


def plan(selection: Selection, machine: Machine | None = None) -> list[Case]:
    """What `run` would do on the first chosen device. It needs no device or program."""
    placer = _Placer(selection, machine or Machine(), strict=False)
    return placer.cases(placer.chain(needed=bool(placer.planner.families())))


def plan_commands(selection: Selection) -> list[tuple[Case, str | None]]:
    """The planned cases, each with its program's command line if one would run it."""
    from runner.execute.launch import command_line

    placer = _Placer(selection, Machine(), strict=False)
    chain = placer.chain(needed=True)
    planned: list[tuple[Case, str | None]] = []
    for case in placer.cases(chain):
        native = placer.natively(case, chain)
        if not native and selection.backend == NATIVE:
            raise _cannot_run(NATIVE, case.workload)
        if native and "skip" not in native.settings:
            tool, adapted = adapt(native)
            launch = placer.finder.launch(tool, tool.command(adapted, (*chain, "cpu")[0]), adapted)
            planned.append((native, command_line(launch, adapted)))
        else:
            planned.append((native or case, None))
    return planned


def place(selection: Selection, machine: Machine) -> list[Job]:
    """Raises UsageError rather than let one kind of device stand in for another."""
    placer = _Placer(selection, machine, strict=True)
    if not placer.on_cpu and selection.backend != NATIVE and machine.survey.trouble:
        raise UsageError(f"{machine.survey.trouble}. To measure the CPU instead, pass --family cpu")
    devices = placer.devices()
    # rocblas-bench needs a GPU, so where none was detected the CPU's smaller sizes are not meant.
    unknown = selection.backend == NATIVE and devices[0].vendor == "cpu"
    chains = {device: placer.asked or (() if unknown else device.families) for device in devices}
    plans = {chain: placer.cases(chain) for chain in set(chains.values())}
    jobs: dict[tuple[str, str], Job] = {}
    for device, chain in chains.items():
        for case in plans[chain]:
            if device == devices[0] or scope_of(case) != "node":  # a case that needs the whole node runs once
                job = placer.job(case, device)
                jobs.setdefault(job.key, job)
    if native := [job for job in jobs.values() if job.backend == NATIVE and "skip" not in job.case.settings]:
        from runner.workflow.programs import require_programs

        require_programs(native, placer.finder, selection.bin_dir)
    return list(jobs.values())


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
    able = registry.workloads()[workload].backends
    return UsageError(f"the {backend} back end cannot run {workload}; choose from: {', '.join(able)}")


@cache
def _backend(workload: str, asked: str, device: Device) -> str:
    """The back end, of those that run in a worker, for a built-in benchmark."""
    able = [name for name in registry.workloads()[workload].backends if name in backends.VENDORS]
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
