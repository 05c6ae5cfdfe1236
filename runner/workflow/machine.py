"""The devices of this machine, and the ones that a selection names."""

import os
from functools import cached_property
from typing import TYPE_CHECKING

from runner.devices.sysfs import cpu_devices
from runner.errors import UsageError
from runner.model import Device

if TYPE_CHECKING:  # most plans need no device, so the code that finds them is imported on first use
    from runner.devices.survey import Survey


def _list_nvidia() -> list[Device]:
    from runner.execute.supervisor import Worker, WorkerLost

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
    def survey(self) -> "Survey":
        from runner.devices.survey import survey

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
