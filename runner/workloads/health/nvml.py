"""The health counters of an NVIDIA GPU, through NVML."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import pynvml

from runner.devices.nvidia import handle_of
from runner.devices.sensors import sensors_of
from runner.model import Device
from runner.workloads.health.counters import Counters, GpuLinks, Reader, Repairs

# Field numbers, as older bindings lack some of the names.
_MEMORY_TEMPERATURE = 82
# NVLink's error counters. Until Ampere they are totals; Hopper's and Blackwell's are each asked for one link.
_CORRECTED_TOTALS, _FATAL_TOTALS = (38, 45, 52), (59,)  # CRC errors of flits and of data, replays; recoveries
_CORRECTED_BY_LINK, _FATAL_BY_LINK = (161, 163, 208), (162, 214)  # 208: bad packets; 214: failed recoveries
_MAX_LINKS = 36
# The member of a field's value to read, by its type.
_MEMBERS = ("dVal", "uiVal", "ulVal", "ullVal", "sllVal")
# Some models answer for the memory's limit with a margin in place of a temperature.
_LOWEST_MEMORY_LIMIT_C = 70
_MAX_EVENTS_AT_ONCE = 1000


def _ask(name: str, *arguments: Any) -> Any:
    """Returns None for a query that this model or driver does not answer."""
    with suppress(pynvml.NVMLError):
        return getattr(pynvml, f"nvmlDeviceGet{name}")(*arguments)
    return None


def _link_states(handle: Any) -> dict[int, int]:
    states = {link: _ask("NvLinkState", handle, link) for link in range(_MAX_LINKS)}
    return {link: state for link, state in states.items() if state is not None}


class NvmlReader(Reader):
    def __init__(self, device: Device) -> None:
        super().__init__(device)
        self._sensors, self._handle = sensors_of(device), handle_of(device)

    def counters(self) -> Counters:
        state, handle = self._sensors.state(), self._handle
        default_mw = _ask("PowerManagementDefaultLimit", handle)
        limit_c = _ask("TemperatureThreshold", handle, pynvml.NVML_TEMPERATURE_THRESHOLD_MEM_MAX) or 0
        lifetime = pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, pynvml.NVML_AGGREGATE_ECC
        return Counters(
            ecc_corrected=state.get("ecc_corrected"),
            ecc_uncorrected=state.get("ecc_uncorrected"),
            ecc_uncorrected_lifetime=_ask("TotalEccErrors", handle, *lifetime),
            repairs=self._repairs(),
            pcie_replays=_ask("PcieReplayCounter", handle),
            links=self._links(),
            power_limit_w=state.get("power_limit_w"),
            default_power_limit_w=default_mw and default_mw / 1000,
            memory_limit_c=limit_c if limit_c >= _LOWEST_MEMORY_LIMIT_C else None,
        )

    def _fields(self, fields: Sequence[int | tuple[int, int]]) -> list[int]:
        """Returns the values of those fields that the device has."""
        found = _ask("FieldValues", self._handle, fields) or ()
        known = (each for each in found if each.nvmlReturn == pynvml.NVML_SUCCESS)
        return [
            int(getattr(each.value, _MEMBERS[each.valueType]))
            for each in known
            if each.valueType < len(_MEMBERS)
        ]

    def _repairs(self) -> Repairs | None:
        if rows := _ask("RemappedRows", self._handle):  # from Ampere on
            corrected, uncorrected, pending, failed = rows
            return Repairs(corrected + uncorrected, bool(pending), bool(failed))
        if (pending := _ask("RetiredPagesPendingStatus", self._handle)) is None:
            return None
        causes = range(pynvml.NVML_PAGE_RETIREMENT_CAUSE_COUNT)
        return Repairs(
            sum(len(_ask("RetiredPages", self._handle, cause) or ()) for cause in causes),
            bool(pending),
            False,
        )

    def _links(self) -> GpuLinks | None:
        if not (states := _link_states(self._handle)):
            return None

        def errors(totals: Sequence[int], by_link: Sequence[int]) -> int | None:
            values = self._fields(totals) or self._fields(
                [(field, link) for field in by_link for link in states]
            )
            return sum(values) if values else None

        handles = (_ask("HandleByIndex", index) for index in range(self.gpu_count() or 0))
        alike = [handle for handle in handles if handle and _ask("Name", handle) == self.device.name]
        return GpuLinks(
            "NVLink",
            up=tuple(link for link, state in states.items() if state),
            down=tuple(link for link, state in states.items() if not state),
            most_up_on_peers=max(
                (sum(map(bool, _link_states(handle).values())) for handle in alike), default=0
            ),
            corrected_errors=errors(_CORRECTED_TOTALS, _CORRECTED_BY_LINK),
            fatal_errors=errors(_FATAL_TOTALS, _FATAL_BY_LINK),
        )

    def memory_temperature_c(self) -> float | None:
        return next(filter(None, self._fields([_MEMORY_TEMPERATURE])), None)  # 0 where there is no sensor

    @cached_property
    def _events(self) -> Any:
        with suppress(pynvml.NVMLError):
            events = pynvml.nvmlEventSetCreate()
            pynvml.nvmlDeviceRegisterEvents(self._handle, pynvml.nvmlEventTypeXidCriticalError, events)
            return events
        return None

    def new_xids(self) -> list[int] | None:
        if self._events is None:
            return None
        xids: list[int] = []
        try:
            while len(xids) < _MAX_EVENTS_AT_ONCE:
                xids.append(pynvml.nvmlEventSetWait_v2(self._events, 0).eventData)
        except pynvml.NVMLError as error:
            if error.value == pynvml.NVML_ERROR_GPU_IS_LOST:
                xids.append(79)  # the driver's own number for this
            elif error.value != pynvml.NVML_ERROR_TIMEOUT:
                return xids or None
        return xids

    def is_inforom_valid(self) -> bool | None:
        try:
            pynvml.nvmlDeviceValidateInforom(self._handle)
        except pynvml.NVMLError as error:
            return False if error.value == pynvml.NVML_ERROR_CORRUPTED_INFOROM else None
        return True

    def gpu_count(self) -> int | None:
        count: int | None = _ask("Count")
        return count
