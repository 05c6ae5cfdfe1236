"""Decides on which device, and through which back end, each case runs."""

from importlib.util import find_spec

from runner import backends, catalog
from runner.errors import UsageError
from runner.families import Chain
from runner.model import Case, Device, Job
from runner.workflow.machine import Machine
from runner.workflow.selection import Planner, Selection


def _on_cpu(selection: Selection) -> bool:
    return selection.backend == "cpu" or selection.asked_family() == ("cpu",)


def plan(selection: Selection, machine: Machine | None = None) -> list[Case]:
    """What `run` would do on the first chosen device. It needs no device or program."""
    planner = Planner(selection)
    chain = selection.asked_family()
    if chain is None and selection.backend != "native" and planner.families():
        machine = machine or Machine()
        if _on_cpu(selection) or not machine.survey.trouble:
            chain = machine.choose(selection.device, _on_cpu(selection))[0].families
    return planner.cases(chain or ())


def place(selection: Selection, machine: Machine) -> list[Job]:
    """Raises UsageError rather than let one kind of device stand in for another."""
    planner, asked = Planner(selection), selection.asked_family()
    if not _on_cpu(selection) and machine.survey.trouble:
        raise UsageError(f"{machine.survey.trouble}. To measure the CPU instead, pass --family cpu")
    devices = machine.choose(selection.device, _on_cpu(selection))
    plans = {chain: planner.cases(chain) for chain in {asked or device.families for device in devices}}
    jobs = []
    for device in devices:
        _check_family(asked, device)
        cases = plans[asked or device.families]
        chosen = {name: _backend(name, selection.backend, device) for name in {c.workload for c in cases}}
        # A case that needs the whole node runs once.
        once = {name for name in chosen if catalog.workloads()[name].scope == "node" and device != devices[0]}
        jobs += [Job(case, chosen[case.workload], device) for case in cases if case.workload not in once]
    return jobs


def _check_family(asked: Chain | None, device: Device) -> None:
    if asked and asked[-1] not in device.families:
        here = f"{device.name} is {', '.join(device.families)}"
        raise UsageError(
            f"family {asked[-1]} was asked for (--family or AMDGPU_FAMILIES), but {here}; "
            "install that GPU and its driver, or use `runner plan` to see its cases"
        )


def _backend(workload: str, asked: str, device: Device) -> str:
    able = catalog.workloads()[workload].backends
    if asked != "auto" and asked not in able:
        raise UsageError(f"the {asked} back end cannot run {workload}; choose from: {', '.join(able)}")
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
    return next((name for name in fitting if name != "cupy" or find_spec("cupy")), fitting[0])
