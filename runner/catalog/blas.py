"""The BLAS benchmarks: their parameters, and the library call that a case stands for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from runner.catalog.common import SETTINGS as _COMMON
from runner.catalog.declare import Schema, Workload, choice, integer, number, text
from runner.catalog.precisions import PRECISIONS, Precision, precision_choice
from runner.model import Case, Params


class Shape(NamedTuple):
    """A column-major operand. A vector is one row, with its increment as `ld`."""

    rows: int
    columns: int
    ld: int

    @property
    def elements(self) -> int:
        return self.ld * self.columns


@dataclass(slots=True)
class Call:
    """One BLAS call, with every default filled in."""

    function: str
    precision: Precision
    compute: Precision
    # In the reference BLAS's order. Operands are given as their shapes.
    arguments: Mapping[str, Any]
    # Every call here is `output = alpha * left @ right + beta * output`. These name the three
    # operands, in that order, each with whether it takes part transposed.
    product: tuple[tuple[str, bool], ...]
    alpha: float
    beta: float
    flops: int  # as rocblas-bench counts them
    traffic_elements: int | None = None  # read plus written, where memory is what limits the call

    @property
    def operands(self) -> dict[str, Shape]:
        return {name: value for name, value in self.arguments.items() if isinstance(value, Shape)}


def _dimensions(params: Params, names: str) -> list[int]:
    size = params.get("size")
    missing = [name for name in names if name not in params]
    if missing and size is None:
        raise ValueError(f"needs {' and '.join(missing)}, or size")
    if size is not None and not missing:
        raise ValueError(f"size has no effect beside {', '.join(names)}; remove one or the other")
    return [params.get(name, size) for name in names]


def _matrix(params: Params, key: str, rows: int, columns: int, transposed: bool = False) -> Shape:
    if transposed:
        rows, columns = columns, rows
    ld = params.get(key, rows)
    if ld < rows:
        raise ValueError(f"{key} is {ld}, less than the matrix's {rows} rows")
    return Shape(rows, columns, ld)


def _vector(params: Params, key: str, length: int) -> Shape:
    return Shape(1, length, params.get(key, 1))


def _gemm(function: str, params: Params) -> Call:
    m, n, k = _dimensions(params, "mnk")
    trans_a, trans_b = params["transpose"]
    alpha, beta = params.get("alpha", 1), params.get("beta", 0)
    a = _matrix(params, "lda", m, k, trans_a != "N")
    b = _matrix(params, "ldb", k, n, trans_b != "N")
    c = _matrix(params, "ldc", m, n)
    _matrix(params, "ldd", m, n)
    precision = PRECISIONS[params["precision"]]
    compute = PRECISIONS[params.get("compute_type", precision.name)]
    arguments = {
        **{"transA": trans_a, "transB": trans_b, "m": m, "n": n, "k": k, "alpha": alpha},
        **{"A": a, "lda": a.ld, "B": b, "ldb": b.ld, "beta": beta, "C": c, "ldc": c.ld},
    }
    product = (("A", trans_a != "N"), ("B", trans_b != "N"), ("C", False))
    return Call(function, precision, compute, arguments, product, alpha, beta, 2 * m * n * k)


def _gemv(function: str, params: Params) -> Call:
    m, n = _dimensions(params, "mn")
    transposed = params["transpose"] != "N"
    inputs, outputs = (m, n) if transposed else (n, m)
    alpha, beta = params.get("alpha", 1), params.get("beta", 0)
    a, x, y = _matrix(params, "lda", m, n), _vector(params, "incx", inputs), _vector(params, "incy", outputs)
    precision = PRECISIONS[params["precision"]]
    arguments = {
        **{"transA": params["transpose"], "m": m, "n": n, "alpha": alpha, "A": a, "lda": a.ld},
        **{"x": x, "incx": x.ld, "beta": beta, "y": y, "incy": y.ld},
    }
    product = (("A", transposed), ("x", True), ("y", True))
    flops, traffic = 2 * m * n + 2 * outputs, m * n + inputs + outputs * (2 if beta else 1)
    return Call(function, precision, precision, arguments, product, alpha, beta, flops, traffic)


def _ger(function: str, params: Params) -> Call:
    m, n = _dimensions(params, "mn")
    alpha = params.get("alpha", 1)
    a, x, y = _matrix(params, "lda", m, n), _vector(params, "incx", m), _vector(params, "incy", n)
    precision = PRECISIONS[params["precision"]]
    arguments = {
        **{"m": m, "n": n, "alpha": alpha, "x": x, "incx": x.ld},
        **{"y": y, "incy": y.ld, "A": a, "lda": a.ld},
    }
    product = (("x", True), ("y", False), ("A", False))
    flops, traffic = 2 * m * n + min(m, n), 2 * m * n + m + n
    return Call(function, precision, precision, arguments, product, alpha, 1, flops, traffic)


def _dot(function: str, params: Params) -> Call:
    (n,) = _dimensions(params, "n")
    x, y = _vector(params, "incx", n), _vector(params, "incy", n)
    precision = PRECISIONS[params["precision"]]
    arguments = {"n": n, "x": x, "incx": x.ld, "y": y, "incy": y.ld, "result": Shape(1, 1, 1)}
    product = (("x", False), ("y", True), ("result", False))
    return Call(function, precision, precision, arguments, product, 1, 0, 2 * n, 2 * n)


def _extent(description: str, **more: Any) -> Schema:
    return integer(description, maximum=2**31 - 1, **more)  # the libraries take 32-bit integers


_PARAMS = {
    "size": _extent("Sets m, n and k."),
    "m": _extent("Rows of the result, or of A in level 2."),
    "n": _extent("Columns of the result, or of A in level 2; a vector's length."),
    "k": _extent("The inner dimension."),
    **{f"ld{x.lower()}": _extent(f"Leading dimension of {x}; by default its rows.") for x in "ABCD"},
    **{f"inc{x}": _extent(f"Distance between the elements of {x}.", default=1) for x in "xy"},
    # With alpha = 0 a library skips the product, and the flop count would be a fiction.
    "alpha": number("Scales the product.", default=1, **{"not": {"const": 0}}),
    "beta": number("Scales the output's earlier values.", default=0),
    "precision": precision_choice("The operands' type."),
    "compute_type": precision_choice("The type that sums are kept in; by default the precision."),
    "flags": text("Further rocblas-bench flags; only the native back end runs such a case."),
    **{key: _COMMON[key] for key in ("iterations", "cold_iterations", "initialization", "cache")},
}
_EVERYWHERE = "size precision flags iterations cold_iterations initialization cache"
_TRANSPOSES = {
    "N": choice("Whether A is transposed.", *"NTC"),
    "NN": choice("Whether A, then B, is transposed.", *(a + b for a in "NTC" for b in "NTC")),
}
# name: (builder, parameters, default transpose)
_FUNCTIONS: dict[str, tuple[Callable[[str, Params], Call], str, str | None]] = {
    "gemm": (_gemm, "m n k lda ldb ldc alpha beta", "NN"),
    "gemm_ex": (_gemm, "m n k lda ldb ldc ldd alpha beta compute_type", "NN"),
    "gemv": (_gemv, "m n lda incx incy alpha beta", "N"),
    "ger": (_ger, "m n lda incx incy alpha", None),
    "dot": (_dot, "n incx incy", None),
}


def call_of(case: Case) -> Call:
    return _FUNCTIONS[case.workload][0](case.workload, case.params)


def _workload(name: str, keys: str, transpose: str | None) -> Workload:
    params = {key: _PARAMS[key] for key in f"{keys} {_EVERYWHERE}".split()}
    defaults = {"precision": "f32"}
    if transpose:
        params["transpose"], defaults["transpose"] = _TRANSPOSES[transpose], transpose
    return Workload(
        name,
        "benchmark",
        params,
        backends=("cupy", "cpu"),
        defaults=defaults,
        check=call_of,
        implementation="runner.benchmarks.blas:run",
    )


WORKLOADS = [_workload(name, keys, transpose) for name, (_, keys, transpose) in _FUNCTIONS.items()]
