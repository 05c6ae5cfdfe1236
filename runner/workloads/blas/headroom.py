"""Finds where a BLAS library leaves speed unused, and where an application's time goes."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Literal, NamedTuple, cast

from runner.devices.peaks import memory_peak
from runner.exports.analysis import Analysis, RooflinePoint
from runner.exports.table import Table, grouped, table_of
from runner.exports.text import figure, pairs
from runner.exports.units import fitting_unit
from runner.model import Result, Run
from runner.workloads.blas.calls import FUNCTIONS, Call, build_call
from runner.workloads.blas.params import BlasDetails

# A cliff is a neighbour, with every size within _NEAR, that is at least _STEEP times as fast.
_NEAR = 1.05
_STEEP = 1.2
# In a dense sweep, the nearest this many on each side are enough to find one.
_MAX_NEIGHBOURS = 32
# A table of more rows than this would scroll its gains off a terminal, so it keeps only those that matter.
_SCREEN_ROWS = 20
_WORTH_A_ROW = 1.05
_SIZES = ("m", "n", "k")
_LAYOUT = ("size", *_SIZES, "lda", "ldb", "ldc", "ldd", "stride_a", "stride_b", "stride_c")


@dataclass(frozen=True)
class Row(RooflinePoint):
    """A case that the library passed, with its roofline and what could be gained on it."""

    share: float | None  # of the roofline
    tuned: Result | None = None
    speedup: float | None = None
    neighbour: Result | None = None
    cliff: float | None = None

    @property
    def gain(self) -> float:
        return max(self.speedup or 1, self.cliff or 1)


class _Measured(NamedTuple):
    result: Result
    call: Call
    gflops: float

    @property
    def sizes(self) -> list[int]:
        return [self.call.arguments.get(name, 1) for name in _SIZES]

    def key(self, *ignored: str) -> Hashable:
        """Returns a key that is equal for cases which differ only in the parameters left out."""
        result = self.result
        params = {
            key: value for key, value in result.params.items() if key not in ("impl", "calls", *ignored)
        }
        return (
            result.config,
            result.device,
            result.workload,
            repr([sorted(d.items()) for d in (params, result.method)]),
        )


def _measured(result: Result) -> _Measured | None:
    if result.status != "passed" or result.workload not in FUNCTIONS:
        return None
    gflops = next((metric.value for metric in result.metrics if metric.name == "gflops"), 0)
    try:
        return _Measured(result, build_call(result.workload, result.params), gflops) if gflops > 0 else None
    except (KeyError, TypeError, ValueError):  # stored by a release with other precisions
        return None


def _on_roofline(case: _Measured, run: Run) -> Row:
    result, call = case.result, case.call
    bandwidth = memory_peak(run.environment.get("devices", {}).get(result.device, {}).get("state", {}))
    per_byte, peak = call.flops / call.traffic_bytes, result.details.get("peak_gflops")
    slope = bandwidth and bandwidth * per_byte
    bound: Literal["compute", "memory", "cache"] = "compute"
    if call.traffic_elements or (peak and slope and slope < peak):
        bound = "cache" if result.details.get("fits_in_cache") else "memory"
    roof = {"compute": slope and peak, "memory": slope}.get(bound)
    if bound == "memory" and roof and case.gflops > roof:  # only the cache can be this fast
        bound, roof = "cache", None
    return Row(result, case.gflops, per_byte, peak, bandwidth, bound, case.gflops / roof if roof else None)


def _fastest_neighbours(cases: Iterable[_Measured]) -> Iterator[tuple[_Measured, _Measured]]:
    alike: dict[Hashable, list[_Measured]] = {}
    for case in cases:
        # Falling out of the cache is the hardware's cliff, not the library's.
        cached = bool(case.call.traffic_elements and case.result.details.get("fits_in_cache"))
        alike.setdefault((case.key(*_LAYOUT), cached), []).append(case)
    for group in alike.values():
        group.sort(key=lambda case: prod(case.sizes))
        sizes = [case.sizes for case in group]
        volumes = list(map(prod, sizes))
        for index, case in enumerate(group):
            start = max(bisect_left(volumes, volumes[index] / _NEAR**3), index - _MAX_NEIGHBOURS)
            end = min(bisect_right(volumes, volumes[index] * _NEAR**3), index + _MAX_NEIGHBOURS + 1)
            near = (
                group[other]
                for other in range(start, end)
                if group[other].gflops >= _STEEP * case.gflops
                and all(1 / _NEAR <= a / b <= _NEAR for a, b in zip(sizes[index], sizes[other], strict=True))
            )
            yield case, max(near, key=lambda other: other.gflops, default=case)


def rows(run: Run) -> list[Row]:
    """Returns a row for each of the library's cases, the largest known gain first."""
    cases = list(filter(None, map(_measured, run.results)))
    tuned = {case.key(): case for case in cases if case.result.is_tuned}
    found = []
    for case, neighbour in _fastest_neighbours(case for case in cases if not case.result.is_tuned):
        row = _on_roofline(case, run)
        if ours := tuned.get(case.key()):
            row = replace(row, tuned=ours.result, speedup=ours.gflops / case.gflops)
        if neighbour is not case:
            row = replace(row, neighbour=neighbour.result, cliff=neighbour.gflops / case.gflops)
        found.append(row)
    return sorted(found, key=lambda row: (-row.gain, row.share or 1))


def _name(result: Result, whole: bool) -> str:
    """Returns the case's id for the report, which links it, and the call for a terminal."""
    if whole:
        return result.id
    shown = {key: value for key, value in result.params.items() if key not in ("impl", "calls")}
    return f"{result.workload} {pairs(shown)}"


def _choice(tuned: Result) -> str:
    tuning = cast(BlasDetails, tuned.details).get("tuning")
    return tuning["choice"] if tuning else ""


def _rate_unit(found: Sequence[Row], whole: bool) -> tuple[str, int]:
    return fitting_unit("GFLOP/s", max(row.gflops for row in found) if whole else 0)


def _headroom_cells(row: Row, whole: bool, unit: str, divisor: int) -> dict[str, str]:
    cliff = ""
    if row.neighbour:
        params = row.neighbour.params
        changed = {
            key: params[key] for key in _LAYOUT if params.get(key) not in (None, row.result.params.get(key))
        }
        cliff = f"{row.cliff:.1f}x at {pairs(changed) or 'no padding'}"
    return {
        "case": _name(row.result, whole),
        f"library ({unit})": figure(row.gflops / divisor),
        "of roofline": f"{row.share:.0%}" if row.share else "",
        "limit": row.bound if row.share or row.bound == "cache" else "",
        "tuned": f"{row.speedup:.2f}x" if row.speedup else "",
        "by": _choice(row.tuned) if row.tuned else "",
        "cliff": cliff,
    }


def _headroom(device: str, found: list[Row], whole: bool) -> Table:
    tuned = "Tuned is runner's fastest way to make the same call, as a multiple of the library's rate. "
    caption = tuned if any(row.speedup for row in found) else ""
    caption += f"A cliff is a size within {_NEAR - 1:.0%} at which the library itself is much faster."
    kept = found
    if not whole and len(found) > _SCREEN_ROWS:
        kept = [row for row in found if row.gain >= _WORTH_A_ROW] or found[:1]
    unit, divisor = _rate_unit(found, whole)
    cells = [_headroom_cells(row, whole, unit, divisor) for row in kept]
    table = table_of(f"Headroom on {device}", cells, ("case", "limit", "by", "cliff"), caption)
    rest = f"{len(found) - len(kept):,} more gain under {_WORTH_A_ROW - 1:.0%}; the HTML report lists them."
    return replace(table, footnotes=[rest] * (len(kept) < len(found)))


def _time_spent(device: str, found: list[Row], unmeasured_calls: int, whole: bool) -> Table:
    def milliseconds(row: Row) -> float:
        flops = build_call(row.result.workload, row.result.params).flops
        return float(row.result.params["calls"] * flops / row.gflops / 1e6)

    spent = sorted(((milliseconds(row), row) for row in found), key=lambda pair: -pair[0])
    total = sum(each for each, _ in spent)
    unit, divisor = _rate_unit(found, whole)
    cells = [
        {
            "case": _name(row.result, whole),
            "calls": f"{row.result.params['calls']:,}",
            unit: figure(row.gflops / divisor),
            "in all (ms)": figure(each),
            "share": f"{each / total:.1%}",
            "tuned": f"{row.speedup:.2f}x" if row.speedup else "",
        }
        for each, row in spent
    ]
    weighted = sum(each * row.gflops for each, row in spent) / total
    caption = (
        f"These calls take {figure(total)} ms in the library, at {figure(weighted / divisor)} {unit} overall."
    )
    if any(row.speedup for row in found):
        caption += (
            f" Tuned, they would take {figure(sum(each / (row.speedup or 1) for each, row in spent))} ms."
        )
    if unmeasured_calls:
        caption += f" {unmeasured_calls:,} more calls are of cases that did not pass, and are not counted."
    return table_of(f"Where the time goes on {device}", cells, ("case",), caption)


def tables(run: Run, whole: Sequence[Row] | None = None) -> list[Table]:
    """Returns each device's headroom table if any case was tuned, and its time table if any has `calls`.

    Given the run's rows as `whole`, the headroom lists them all, tuned or not.
    """
    if whole is None and not any("impl" in r.params or "calls" in r.params for r in run.results):
        return []
    by_device = grouped((row.result.device, row) for row in (rows(run) if whole is None else whole))
    tables = []
    for device, found in by_device.items():
        name = run.device_name(device) + (f" ({device})" if len(by_device) > 1 else "")
        asked = [result for result in run.results if result.device == device and result.workload in FUNCTIONS]
        if whole or any(result.is_tuned for result in asked):
            tables.append(_headroom(name, found, bool(whole)))
        if weighted := [row for row in found if "calls" in row.result.params]:
            lost = (r for r in asked if r.status != "passed" and not r.is_tuned)
            tables.append(
                _time_spent(name, weighted, sum(r.params.get("calls", 0) for r in lost), bool(whole))
            )
    return tables


class Headroom(Analysis):
    section = "Headroom"

    @cached_property
    def _rows(self) -> list[Row]:
        return rows(self.run)

    def tables(self, in_full: bool) -> list[Table]:
        if not in_full:
            return tables(self.run)
        # A table of two columns would only list the rates again.
        return [table for table in tables(self.run, self._rows) if len(table.headings) > 2]

    def roofline(self) -> list[Row]:
        return self._rows
