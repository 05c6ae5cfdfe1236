"""Turns a log of an application's BLAS calls into a config that benchmarks them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from runner.config.axes import AxisReader
from runner.config.document import MAX_BYTES, MAX_VALUES, Place
from runner.errors import UsageError
from runner.spec import registry
from runner.spec.precisions import PRECISIONS
from runner.workloads.blas.calls import FUNCTIONS, build_call
from runner.workloads.blas.replay.arguments import FORWARDED, FUSED, PROBLEM
from runner.workloads.blas.replay.log import ROCBLAS_BENCH, Format, Logged, count_calls

# For ranking only: about the FLOP that a GPU does in the time it moves a byte, and the bytes that it
# moves in the time a launch takes.
_FLOP_PER_BYTE = 30
_LAUNCH_BYTES = 10**7
_SHOWN_REASONS = 12
_TOOL = "rocblas-bench"
_SINGLE = ("f32", *PRECISIONS["f32"].spellings.split())
# The library that each of these passes some of its products on to.
_FORWARDS_TO = {"rocBLAS": "hipBLASLt", "cuBLAS": "cuBLASLt"}
_HOW_TO_LOG = (
    "for rocBLAS, run the application with ROCBLAS_LAYER=2 ROCBLAS_LOG_BENCH_PATH=FILE",
    "for hipBLASLt, with HIPBLASLT_LOG_MASK=32 HIPBLASLT_LOG_FILE=FILE",
    "for cuBLAS, with CUBLAS_LOGINFO_DBG=1 CUBLAS_LOGDEST_DBG=FILE",
    "for cuBLASLt, with CUBLASLT_LOG_LEVEL=2 CUBLASLT_LOG_FILE=FILE",
)
_TOOL_NAMES = {"transa": "transposeA", "transb": "transposeB"}
_LETTERS = (*_TOOL_NAMES, "side", "uplo", "diag")
# What YAML reads as it stands.
_PLAIN_WORD = re.compile(r"(?!(?:null|true|false)$)-?[a-z0-9][a-z0-9_.+-]{0,39}")

Key = tuple[str, tuple[tuple[str, Any], ...]]  # a benchmark and its parameters


@dataclass
class Replay:
    calls: Counter[Key] = field(default_factory=Counter)
    passed_on: Counter[Key] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)  # calls, by the reason
    fused: Counter[Key] = field(default_factory=Counter)  # those of `calls` that had a bias or an activation

    def keep_heaviest(self, count: int) -> None:
        """Keeps the cases that should take longest in all, by a rough estimate."""

        def cost(key: Key) -> float:
            call = build_call(key[0], dict(key[1]))
            return self.calls[key] * max(call.flops / _FLOP_PER_BYTE, call.traffic_bytes, _LAUNCH_BYTES)

        ranked = sorted(self.calls, key=cost, reverse=True)
        for key in ranked[count:]:
            self.left_out[f"not among the {count:,} heaviest"] += self.calls.pop(key)

    def summary(self) -> list[str]:
        kept = self.calls + self.passed_on
        reasons = (+self.left_out).most_common(_SHOWN_REASONS)
        if rest := self.left_out.total() - sum(count for _, count in reasons):
            reasons.append(("for other reasons", rest))
        fused = sum(self.fused[key] for key in self.calls)
        return [
            f"{kept.total():,} of {kept.total() + self.left_out.total():,} logged calls, "
            f"as {len(kept):,} cases.",
            *(f"Left out {count:,}: {reason}" for reason, count in reasons),
            *(
                [f"{fused:,} calls had a fused bias or activation, and are timed without it."]
                if fused
                else []
            ),
        ]

    def config(self) -> str:
        """Returns YAML, with one line for each case. Its values are numbers and plain words."""
        suites: dict[str, list[str]] = {}
        for (function, params), count in (*self.calls.most_common(), *self.passed_on.most_common()):
            kind = "tool" if function == _TOOL else "benchmark"
            head = [f"  {function}:", f"    {kind}: {function}", "    matrix:", "      call:"]
            pairs = ", ".join(f"{key}: {value}" for key, value in (*params, ("calls", count)))
            suites.setdefault(function, head).append(f"        - {{{pairs}}}")
        description = yaml.safe_dump({"description": " | ".join(self.summary())}, width=100)
        text = description + "\n".join(["suites:", *chain.from_iterable(suites.values()), ""])
        kept = self.calls + self.passed_on
        # A case is a mapping of its parameters and its count. A suite has four values besides.
        values = 3 + 4 * len(suites) + sum(len(params) + 2 for _, params in kept)
        if len(text) > MAX_BYTES or values > MAX_VALUES:
            raise UsageError(f"{len(kept):,} cases are too many for one config; keep fewer with --top")
        return text


def read(paths: Sequence[Path], pass_on: bool = False) -> Replay:
    """Reads logs into cases. With `pass_on`, other routines in a rocBLAS bench log go to rocblas-bench."""
    replay, logs = Replay(), dict[Format, Counter[Logged]]()
    for path in paths:
        if not (found := count_calls(path)):
            raise UsageError(f"{path}: no BLAS calls; {'; '.join(_HOW_TO_LOG)}")
        counted: dict[str, Format] = {}
        for kind, calls in found.items():
            if (first := counted.setdefault(kind.library, kind)) is kind:
                logs.setdefault(kind, Counter()).update(calls)
            else:
                reason = f"{kind.name} lines, which repeat the {first.name} lines of the same file"
                replay.left_out[reason] += calls.total()
    forwarded = _forwarded_products(logs)
    for kind, calls in logs.items():
        for arguments, count in calls.items():
            given = dict(arguments)
            try:
                if pass_on and kind is ROCBLAS_BENCH and given["function"] not in _routines():
                    replay.passed_on[_tool_case(given)] += count
                    continue
                key = _case(given)
            except ValueError as reason:
                replay.left_out[f"{given['function']:.60}: {reason!s:.200}"] += count
                continue
            if (inner := _FORWARDS_TO.get(kind.library)) and forwarded:
                twice = min(count, forwarded[inner, _product(key)])
                forwarded[inner, _product(key)] -= twice
                replay.left_out[f"{kind.library} calls that are in {inner}'s log too"] += twice
                count -= twice
            if count:
                replay.calls[key] += count
                replay.fused[key] += count * (FUSED in given)
    if not replay.calls and not replay.passed_on:
        raise UsageError("none of the logged calls can be replayed", *replay.summary()[1:])
    return replay


def _product(key: Key) -> tuple[object, ...]:
    """Returns what identifies a product in the logs of two libraries."""
    function, params = key[0], dict(key[1])
    if not function.startswith(("gemm", "gemv", "dot")):
        return key
    sizes = [params.get(name, 1) for name in "mnk"]
    # cuBLAS passes on a product with a vector as a GEMM, in whichever order suits it.
    return params["precision"], params.get("batch_count"), *(sorted(sizes) if 1 in sizes else sizes)


def _forwarded_products(logs: Mapping[Format, Counter[Logged]]) -> Counter[tuple[str, object]]:
    """Counts the products that each library got from another. Its own log of them tells more."""
    products = Counter[tuple[str, object]]()
    for kind, calls in logs.items():
        for arguments, count in calls.items():
            if FORWARDED in (given := dict(arguments)):
                with suppress(ValueError):
                    products[kind.library, _product(_case(given))] += count
    return products


def _tool_case(given: dict[str, str]) -> Key:
    row = {}
    for key, value in given.items():
        if not (_PLAIN_WORD.fullmatch(value) and _PLAIN_WORD.fullmatch(key)) or key in ("size", "calls"):
            raise ValueError("the line is damaged")
        if key != "flags":  # the solution's; to runner, `flags` are further words of the command
            row[_TOOL_NAMES.get(key, key)] = value.upper() if key in _LETTERS else value
    _checked(_TOOL, row)
    return _TOOL, tuple(row.items())


def _checked(workload: str, row: dict[str, Any]) -> dict[str, Any]:
    place = Place("", [])
    params = dict(_reader(workload).row(row, place))
    if place.problems:
        raise ValueError(place.problems[0].removeprefix(": ").partition(";")[0])
    return params


@cache
def _routines() -> dict[str, tuple[str, str | None]]:
    """Maps each name that a log may give a function to its benchmark, and to the precision in the name."""
    names: dict[str, tuple[str, str | None]] = {name: (name, None) for name in FUNCTIONS}
    for function in (name for name in FUNCTIONS if not name.endswith("_ex")):
        for precision in (name for name, precision in PRECISIONS.items() if precision.letter):
            params = {**registry.named(function).defaults, "precision": precision, "size": 1}
            names[build_call(function, params).routine] = function, precision
    return names | {"geru": ("ger", None)}


@cache
def _reader(function: str) -> AxisReader:
    return AxisReader(registry.named(function))


def _scalars(function: str, given: dict[str, str]) -> dict[str, float]:
    """Returns a standard alpha and beta. Only the values 0 and 1 change the work, so all others are alike."""
    alpha, beta = (
        complex(float(given.get(name, default)), float(given.get(f"{name}i", 0)))
        for name, default in (("alpha", 2 if function == "scal" else 1), ("beta", 0))
    )
    if alpha == 0 or (alpha == 1 and function == "scal"):
        raise ValueError(f"alpha is {alpha.real:.0f}, at which the library takes a short cut")
    # Above 1, repeated launches would overflow. Integer types take no fraction.
    other = -1 if given.get("compute_type") == "i32_r" else 0.5
    return {"alpha": 1 if alpha == 1 else 2, "beta": int(beta.real) if beta in (0, 1) else other}


def _case(given: dict[str, str]) -> Key:
    """Raises ValueError, with the reason, for a call that no built-in benchmark can make."""
    if PROBLEM in given:
        raise ValueError(given[PROBLEM])
    routine = re.sub(r"^rocblas_|_64$", "", given["function"])
    if routine not in _routines():
        raise ValueError("no built-in benchmark")
    function, precision = _routines()[routine]
    workload = registry.named(function)
    sizes = [key for key in "mnk" if key in workload.params]
    precision = precision or given.get("a_type") or given.get("precision")
    if not precision or not all(key in given for key in sizes):
        raise ValueError("the line lacks the type or a size")
    if any(given[key] == "0" for key in (*sizes, "batch_count") if key in given):
        raise ValueError("a size is 0")
    for first, second in ("ab", "cd") if function.startswith("gemm") else ("ab",):
        if len({given[key] for key in (f"{first}_type", f"{second}_type") if key in given}) > 1:
            raise ValueError("operands of mixed types")

    if given.get("math_mode") == "1" and function.startswith("gemm") and precision in _SINGLE:
        precision = "tf32"
    row: dict[str, Any] = {"precision": precision}
    if default := workload.defaults.get("transpose"):
        row["transpose"] = (given.get("transa", "n") + given.get("transb", "n"))[: len(default)]
    # The log's `flags` mean something else than ours.
    ours = ("precision", "alpha", "beta", "flags", "initialization", "calls")
    row |= {key: given[key] for key in workload.params if key in given and key not in ours}
    row |= {key: row[key].removeprefix("-") for key in ("incx", "incy") if key in row}
    row |= {key: int(value) for key, value in row.items() if value.isdecimal()}  # which is quicker to check
    if "output_type" in workload.params and "c_type" in given:
        row["output_type"] = given["c_type"]
    row |= {key: value for key, value in _scalars(function, given).items() if key in workload.params}
    return function, tuple(_without_defaults(function, _checked(function, row)).items())


def _without_defaults(function: str, params: dict[str, Any]) -> dict[str, Any]:
    """Drops the default values, so that every log of a call gives the same case, with a short id."""
    layout = ("lda", "ldb", "ldc", "stride_a", "stride_b", "stride_c")
    call, schemas = build_call(function, params), registry.named(function).params
    implied = {key: schema.get("default") for key, schema in schemas.items()}
    for key in params.keys() & layout:
        if shape := call.arguments.get(key[-1].upper()):
            implied[key] = shape.rows if key.startswith("ld") else shape.ld * shape.columns
    implied |= {"ldd": call.arguments.get("ldc"), "output_type": call.precision.name}
    return {key: value for key, value in params.items() if value != implied[key]}
