"""Reads a row of rocblas-bench or hipblaslt-bench. It is checked, as both exit with 0 on wrong results."""

import re
from collections.abc import Mapping
from functools import lru_cache

from runner.programs.log import Log
from runner.programs.numbers import decimal_mark, value_of
from runner.programs.section import Quantity, Section

# Columns that describe the run, and not the problem. So does every column after the time.
_OUTCOME = re.compile(
    r"us$|cpu-|.*(gflops|gb/s|freq|mclk|_iters|_gran$)|norm.error|efficiency|[ar]tol|solution_|kernel_|splitk"
    r"|wgm|tiles_per_cu|num_cu|mem_(read|write)_bytes"
)
_ERROR = re.compile(r"norm.error|[ar]tol")
_WIDE_TYPES = ("f32_r", "f32_c", "f64_r", "f64_c")
# The relative error at which a result is wrong. Sums kept in 16 bits lose a digit even when all is well.
_WRONG_IF_WIDE, _WRONG = 0.01, 0.5
# TFLOP/s of each architecture's fastest part, with wide inputs and with any, rounded up from data sheets.
_PEAKS = {
    **dict.fromkeys(("gfx8", "gfx900", "gfx906"), (20, 120)),
    **{"gfx90": (50, 200), "gfx94": (700, 2700), "gfx95": (1300, 10_100)},
    **{"gfx10": (30, 200), "gfx11": (70, 250), "gfx120": (60, 800)},
}
_UNKNOWN_PEAK = 50_000
_IMPOSSIBLE_GB_PER_S = 500_000  # several times what all the first-level caches of the largest GPU deliver
# A line prefix of a kind that is not known, up to the first cell's own text.
_PREFIX = re.compile(r".*[\s:\]>|]")
_OVER_PEAK = 2  # leaves room for overclocking, and for algorithms that save arithmetic


@lru_cache(maxsize=100)
def _roles(columns: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Returns the columns that describe the problem, and those that hold an error."""
    problem = [key for key in columns if not _OUTCOME.match(key)]
    before_time = [key for key in problem if key in columns[: columns.index("us")]]
    return before_time or problem, list(filter(_ERROR.match, columns))


def _typed(cell: str) -> int | str:
    return int(cell) if cell.isdecimal() and len(cell) < 20 else cell


def _without_prefix(row: dict[str, str]) -> dict[str, str]:
    """Keeps a prefix that the header shares with its rows out of the first parameter."""
    if not _PREFIX.match(next(iter(row))):
        return row
    (name, cell), *rest = row.items()
    return dict([(_PREFIX.sub("", name), _PREFIX.sub("", cell)), *rest])


class RowReader:
    """Turns the rows of one log into sections. `figures` gives the quantity of each column to keep."""

    def __init__(self, log: Log, figures: Mapping[str, Quantity]) -> None:
        self._figures = figures
        self._architectures = log.capture(r"Device ID \d+ :.*?\b(gfx\w+)")
        # Older versions do not name the architecture. The capability 10.3 is gfx103x.
        self._capabilities = log.capture(r"max\. MCLK .*compute capability (\d+\.\d)")

    def section(self, row: dict[str, str], inputs: str | None = None) -> Section:
        """Returns a row's section. `inputs` is the operands' type, for a row that does not show it."""
        row = _without_prefix(row)
        problem, errors = _roles(tuple(row))
        section = Section({key: _typed(row[key]) for key in problem}, details={"printed": row})
        printed = {column: row[column] for column in self._figures if column in row}
        decimal = decimal_mark(printed.values())
        for column, cell in printed.items():
            section.add(self._figures[column], cell, decimal=decimal)
        wide = row.get("a_type", inputs) in _WIDE_TYPES
        for key in errors:
            if not _is_below(row[key], _WRONG_IF_WIDE if wide and "norm" in key else _WRONG, decimal):
                section.fail(f"verification failed: {key} is {row[key]:.60}")
        # Some compute types narrow wide inputs before they multiply them.
        self._check_rate(section, wide and not re.search("f16|f8", row.get("compute_type", "")))
        return section

    def _check_rate(self, section: Section, wide: bool) -> None:
        names = set(self._architectures) or {f"gfx{each.replace('.', '')}" for each in self._capabilities}
        peak = max((_peak(name, wide) for name in names), default=_UNKNOWN_PEAK)
        rates = {metric.name: metric.value for metric in section.metrics}
        if (tflops := rates.get("gflops", 0) / 1000) > _OVER_PEAK * peak:
            reason = f"{tflops:,.0f} TFLOP/s is impossible, as the GPU's peak is under {peak:,}"
        elif rates.get("bandwidth", 0) > _IMPOSSIBLE_GB_PER_S:
            reason = f"{rates['bandwidth']:,.0f} GB/s is impossible on any GPU"
        else:
            return
        section.metrics = []
        section.fail(f"{reason}: no work can have been done")


@lru_cache(maxsize=100)
def _peak(architecture: str, wide: bool) -> int:
    peaks = (peak[not wide] for start, peak in _PEAKS.items() if architecture.startswith(start))
    return next(peaks, _UNKNOWN_PEAK)


def _is_below(cell: str, limit: float, decimal: str | None) -> bool:
    try:
        return abs(value_of(cell, decimal)) < limit
    except ValueError:
        return False
