"""Puts the cases that count both their flops and their bytes on the roofline."""

from typing import Literal

from runner.devices.peaks import memory_peak
from runner.exports.analysis import Analysis, RooflinePoint
from runner.exports.table import Table
from runner.model import Result


class Roofline(Analysis):
    def tables(self, in_full: bool) -> list[Table]:
        return []

    def roofline(self) -> list[RooflinePoint]:
        own = (r for r in self.run.results if r.workload == "python" and r.status == "passed")
        return list(filter(None, map(self._point, own)))

    def _point(self, result: Result) -> RooflinePoint | None:
        rates = {metric.name: metric.value for metric in result.metrics}
        # Only work that ran on the device is known to fit its cache or not.
        if not (rates.get("gflops") and rates.get("bandwidth")) or "fits_in_cache" not in result.details:
            return None
        state = self.run.environment.get("devices", {}).get(result.device, {}).get("state", {})
        peak, bandwidth = result.details.get("peak_gflops"), memory_peak(state)
        intensity = rates["gflops"] / rates["bandwidth"]
        bound: Literal["compute", "memory", "cache"] = "compute"
        if not (peak and bandwidth) or bandwidth * intensity < peak:
            bound = "cache" if result.details["fits_in_cache"] else "memory"
        return RooflinePoint(result, rates["gflops"], intensity, peak, bandwidth, bound)
