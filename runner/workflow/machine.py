"""The devices of this machine, and the ones that a selection names."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import cached_property
from typing import Any

from runner.devices import backends
from runner.devices.survey import Survey, survey
from runner.devices.sysfs import cpu_devices
from runner.errors import UsageError
from runner.execute.supervisor import Worker, WorkerLost
from runner.model import Device
from runner.spec import registry

_OPENED_AT_ONCE = 8


def _list_nvidia() -> list[Device]:
    # NVML can hang on a broken GPU, so it too is asked from a worker.
    with Worker() as worker:
        try:
            return list(worker.call("runner.devices.nvidia:devices"))
        except WorkerLost as lost:
            raise UsageError(f"the NVIDIA driver does not answer ({lost})") from lost


def _names(device: Device) -> list[str]:
    """Returns what `--device` may call it, with its bus id also as nvidia-smi and lspci print it."""
    bus = device.bus_id
    return [
        str(device.index),
        device.id.lower(),
        *([bus, f"0000{bus}", bus.removeprefix("0000:")] if bus else []),
    ]


class Machine:
    @cached_property
    def survey(self) -> Survey:
        return survey(_list_nvidia, os.environ)

    def cpus(self) -> list[Device]:
        return cpu_devices()

    def choose(self, wanted: str | None, on_cpu: bool) -> list[Device]:
        """Returns the devices that `--device` names: by default the first."""
        present = self.cpus() if on_cpu or not self.survey.gpus else list(self.survey.gpus)
        if wanted is None:
            return present[:1]
        if wanted.lower() == "all":
            return present
        chosen = []
        for word in map(str.strip, wanted.lower().split(",")):
            matches = [d for d in present if word in _names(d)]
            if not matches:
                listed = "; ".join(f"{device.index}: {device.name} ({device.id})" for device in present)
                raise UsageError(f"--device {word}: no such device here. There is {listed}")
            chosen += matches
        return list(dict.fromkeys(chosen))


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
