"""What a result says about one timed launch."""

from dataclasses import dataclass

from runner.measure.stopping import Estimate
from runner.model import Metric
from runner.model.facts import DetailFacts, Measurement, MethodFacts, Telemetry

# Power refreshes about every 0.1 s, so a shorter stretch rests on too few readings to give its energy.
_ENERGY_SECONDS = 0.3


@dataclass(frozen=True)
class Timing:
    """A measured launch, and what a result says about it."""

    estimate: Estimate
    method: MethodFacts
    details: DetailFacts
    notes: tuple[str, ...]

    def _interval(self, value: float) -> tuple[float, float] | None:
        margin = self.estimate.margin
        return None if margin is None else (max(0.0, value * (1 - margin)), value * (1 + margin))

    def rate(self, name: str, per_launch: float, unit: str, **labels: str) -> Metric:
        """Returns billions per second, of flops or of bytes."""
        value = per_launch / self.estimate.seconds / 1e9
        return Metric(name, value, unit, "higher", labels, self._interval(value))

    def duration(self, name: str = "time", per_launch: float = 1, **labels: str) -> Metric:
        """Returns the microseconds of each of the `per_launch` steps in a launch."""
        value = self.estimate.seconds / per_launch * 1e6
        return Metric(name, value, "us", "lower", labels, self._interval(value))


def describe(estimate: Estimate, telemetry: Telemetry, flops: float | None, continuous: bool) -> DetailFacts:
    """Returns a result's details. The load was `continuous` if nothing but its launches drew the power."""
    measurement: Measurement = {
        "stop": estimate.stop,
        "samples": estimate.samples,
        "launches": estimate.launches,
        "warmup_seconds": round(estimate.warmup_seconds, 4),
        "timed_seconds": round(estimate.timed_seconds, 4),
    }
    if estimate.decay is not None:
        measurement["decay_percent"] = round(estimate.decay * 100, 2)
    if estimate.burst_seconds:
        measurement["burst_time_us"] = _rounded(estimate.burst_seconds * 1e6)
        if flops:
            measurement["burst_gflops"] = _rounded(flops / estimate.burst_seconds / 1e9)
    if continuous and "power_w" in telemetry and estimate.timed_seconds >= _ENERGY_SECONDS:
        joules = telemetry["power_w"] * estimate.seconds
        telemetry = {**telemetry, "energy_j": _rounded(joules)}
        if flops:
            telemetry["gflops_per_joule"] = _rounded(flops / joules / 1e9)
    return {"measurement": measurement, "telemetry": telemetry} if telemetry else {"measurement": measurement}


def _rounded(value: float) -> float:
    return float(f"{value:.6g}")
