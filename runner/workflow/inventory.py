"""Lists this machine's devices, with the back ends that open on each."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from typing import Any

from runner.devices import backends
from runner.errors import UsageError
from runner.execute.supervisor import Worker, WorkerLost
from runner.model import Device
from runner.spec import registry
from runner.workflow.machine import Machine

_OPENED_AT_ONCE = 8


def inventory(machine: Machine) -> list[dict[str, Any]]:
    """Lists every device, with the back ends that open on it and why the others do not."""
    devices = (*machine.survey.gpus, *machine.cpus())
    workers = {
        (device, name): Worker()
        for device in devices
        for name, vendors in backends.VENDORS.items()
        if device.vendor in vendors
    }
    # Opening a back end takes a second or two, mostly of waiting, so each opens in a process of its own.
    pool = ThreadPoolExecutor(_OPENED_AT_ONCE)
    try:
        found = dict(zip(workers, pool.map(lambda key: _versions(workers[key], *key), workers), strict=True))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        for worker in workers.values():
            worker.kill()
    entries = []
    for device in devices:
        own = {name: answer for (owner, name), answer in found.items() if owner == device}
        working = {name: answer for name, answer in own.items() if isinstance(answer, dict)}
        unavailable = {name: answer for name, answer in own.items() if name not in working}
        entries.append(asdict(device) | {"backends": working, "unavailable": unavailable})
    return entries


def _versions(worker: Worker, device: Device, backend: str) -> dict[str, str] | str:
    """Returns the versions of a back end and of the libraries that it runs, or why it does not open."""
    with worker:
        try:
            versions = worker.open(backend, device)
            able = (each for each in registry.workloads().values() if backend in each.backends)
            for library in filter(None, (worker.library(each, backend, device) for each in able)):
                versions |= library.versions
        except (UsageError, WorkerLost) as error:
            return str(error)
    return versions
