"""The library call that a BLAS case stands for."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from runner.model import Case, Params
from runner.spec.precisions import GEMM_TYPES, PRECISIONS, Precision
from runner.workloads.blas.params import BlasParams, GemmParams, ScalParams


class Shape(NamedTuple):
    """A column-major operand, or a batch of them. A vector is one row, with its increment as `ld`."""

    rows: int
    columns: int
    ld: int
    batches: int = 1
    stride: int = 0

    @property
    def elements(self) -> int:
        """The elements from the first batch's start to the last one's end, in whole columns."""
        return self.ld * (self.columns - (-self.stride * (self.batches - 1) // self.ld))

    @property
    def entries(self) -> int:
        """The number of entries, without padding. An entry that batches share counts once."""
        return min(self.rows * self.columns * (self.batches if self.stride else 1), self.elements)


@dataclass(slots=True)
class Call:
    """One BLAS call, with every default filled in."""

    function: str
    precision: Precision  # of the inputs
    compute: Precision  # of the sums, and of alpha and beta
    result: Precision  # of the output
    # In the reference BLAS's order. Operands are given as their shapes.
    arguments: Mapping[str, Any]
    # Most calls are `output = alpha * left @ right + beta * output`. These name the three operands, in
    # that order, each with how it takes part: N, T or C. The other calls name some operand twice.
    product: tuple[tuple[str, str], ...]
    alpha: float
    beta: float  # 0 only if the output's earlier values are not read
    flops: int  # as rocblas-bench counts them
    traffic_elements: int | None = None  # read plus written, where memory is what limits the call

    @property
    def operands(self) -> dict[str, Shape]:
        return {name: value for name, value in self.arguments.items() if isinstance(value, Shape)}

    @property
    def output(self) -> str:
        return self.product[2][0]

    @property
    def is_gemm(self) -> bool:
        return self.function.startswith("gemm")

    @property
    def is_uniform(self) -> bool:
        """Whether the classic routine, which has one type throughout, can make this call."""
        same = self.precision == self.compute and self.precision.real == self.result.real
        return same and bool(self.precision.letter)

    @property
    def routine(self) -> str:
        """The classic routine's name, such as dgemv or scnrm2; for uniform calls only."""
        name = self.function.removesuffix("_ex")
        if self.precision.is_complex and name in ("ger", "dot"):
            name += "u"
        return (self.result.letter if self.result != self.precision else "") + self.precision.letter + name

    @property
    def types(self) -> str:
        """The call's types, as messages name them."""
        names = (self.precision.name, self.compute.name, self.result.name)
        return names[0] if self.is_uniform else "{} (summed in {}, stored as {})".format(*names)

    def type_of(self, operand: str) -> Precision:
        return self.result if operand == self.output else self.precision

    @property
    def touched_bytes(self) -> int:
        return sum(shape.entries * self.type_of(name).size_bytes for name, shape in self.operands.items())

    @property
    def traffic_bytes(self) -> int:
        """The fewest bytes that any implementation must read and write."""
        if self.traffic_elements:
            return self.traffic_elements * self.precision.size_bytes
        reread = self.operands[self.output].entries * self.result.size_bytes if self.beta else 0
        return self.touched_bytes + reread


def _dimensions(params: BlasParams, names: str) -> list[int]:
    size = params.size
    missing = [name for name in names if getattr(params, name) is None]
    if missing and size is None:
        raise ValueError(f"needs {' and '.join(missing)}, or size")
    if size is not None and not missing:
        raise ValueError(f"size has no effect beside {', '.join(names)}; remove one or the other")
    return [getattr(params, name) or size or 0 for name in names]


def _matrix(params: BlasParams, key: str, rows: int, columns: int, transposed: bool = False) -> Shape:
    if transposed:
        rows, columns = columns, rows
    ld = getattr(params, key) or rows
    if ld < rows:
        raise ValueError(f"{key} is {ld}, less than the matrix's {rows} rows")
    return Shape(rows, columns, ld)


def _vector(params: BlasParams, key: str, length: int) -> Shape:
    return Shape(1, length, getattr(params, key))


def _gemm_types(params: BlasParams) -> tuple[Precision, Precision, Precision]:
    name, compute, result = params.precision, params.compute_type, params.output_type
    for pair in GEMM_TYPES[name]:
        if compute in (None, pair[0]) and result in (None, pair[1]):
            return PRECISIONS[name], PRECISIONS[pair[0]], PRECISIONS[pair[1]]
    known = ", ".join(f"{sums} and {stored}" for sums, stored in GEMM_TYPES[name])
    raise ValueError(f"with precision {name}, compute_type and output_type can be: {known}")


def _batched(params: BlasParams, key: str, shape: Shape) -> Shape:
    stride = getattr(params, key)
    return shape._replace(batches=params.batch_count, stride=shape.elements if stride is None else stride)


def _check_apart(key: str, shape: Shape) -> None:
    rows, columns, ld, batches, stride = shape
    # Side by side, as the heads of an attention layer lie in one matrix.
    interleaved = stride >= rows and stride * (batches - 1) + rows <= ld
    if batches > 1 and stride < ld * (columns - 1) + rows and not interleaved:
        raise ValueError(f"{key} is {stride}, so the batch's outputs would overlap")


def gemm(function: str, params: BlasParams) -> Call:
    m, n, k = _dimensions(params, "mnk")
    trans_a, trans_b = params.transpose[0], params.transpose[1]
    alpha, beta = params.alpha, params.beta
    a = _matrix(params, "lda", m, k, trans_a != "N")
    b = _matrix(params, "ldb", k, n, trans_b != "N")
    c = _matrix(params, "ldc", m, n)
    _matrix(params, "ldd", m, n)
    precision, compute, result = _gemm_types(params)
    if compute.is_integer and (alpha % 1 or beta % 1):
        raise ValueError(f"with precision {precision.name}, alpha and beta are whole numbers")
    arguments = {"transA": trans_a, "transB": trans_b, "m": m, "n": n, "k": k, "alpha": alpha}
    if "strided" in function:
        a, b, c = (_batched(params, f"stride_{x}", shape) for x, shape in zip("abc", (a, b, c), strict=True))
        _check_apart("stride_c", c)
        arguments |= {"A": a, "lda": a.ld, "stride_a": a.stride, "B": b, "ldb": b.ld, "stride_b": b.stride}
        arguments |= {"beta": beta, "C": c, "ldc": c.ld, "stride_c": c.stride, "batch_count": c.batches}
    else:
        arguments |= {"A": a, "lda": a.ld, "B": b, "ldb": b.ld, "beta": beta, "C": c, "ldc": c.ld}
    product = (("A", trans_a), ("B", trans_b), ("C", "N"))
    flops = (8 if precision.is_complex else 2) * m * n * k * c.batches
    return Call(function, precision, compute, result, arguments, product, alpha, beta, flops)


def _uniform(
    function: str, params: BlasParams, arguments: Params, product: str, beta: float, flops: tuple[int, int]
) -> Call:
    """Builds a call that has one type throughout.

    `product` is like "A:N x:T y:T". `flops` holds the real count, and then the complex one.
    """
    precision = PRECISIONS[params.precision]
    roles = tuple((role[:-2], role[-1]) for role in product.split())
    alpha, count = arguments.get("alpha", 1), flops[precision.is_complex]
    return Call(function, precision, precision, precision, arguments, roles, alpha, beta, count)


def _moving(elements: int, call: Call) -> Call:
    call.traffic_elements = elements
    return call


def trsm(function: str, params: BlasParams) -> Call:
    m, n = _dimensions(params, "mn")
    side, transpose = params.side, params.transpose
    order = m if side == "L" else n
    a, b = _matrix(params, "lda", order, order), _matrix(params, "ldb", m, n)
    arguments = {
        **{"side": side, "uplo": params.uplo, "transA": transpose},
        **{"diag": params.diag, "m": m, "n": n, "alpha": params.alpha},
        **{"A": a, "lda": a.ld, "B": b, "ldb": b.ld},
    }
    flops = m * n * order
    return _uniform(function, params, arguments, f"A:{transpose} B:N B:N", 1, (flops, 4 * flops))


def gemv(function: str, params: BlasParams) -> Call:
    m, n = _dimensions(params, "mn")
    transpose, beta = params.transpose, params.beta
    inputs, outputs = (n, m) if transpose == "N" else (m, n)
    a, x, y = _matrix(params, "lda", m, n), _vector(params, "incx", inputs), _vector(params, "incy", outputs)
    arguments = {
        **{"transA": transpose, "m": m, "n": n, "alpha": params.alpha, "A": a, "lda": a.ld},
        **{"x": x, "incx": x.ld, "beta": beta, "y": y, "incy": y.ld},
    }
    flops = 2 * m * n + 2 * outputs, 8 * m * n + 6 * outputs
    call = _uniform(function, params, arguments, f"A:{transpose} x:T y:T", beta, flops)
    return _moving(m * n + inputs + outputs * (2 if beta else 1), call)


def ger(function: str, params: BlasParams) -> Call:
    m, n = _dimensions(params, "mn")
    a, x, y = _matrix(params, "lda", m, n), _vector(params, "incx", m), _vector(params, "incy", n)
    arguments = {
        **{"m": m, "n": n, "alpha": params.alpha, "x": x, "incx": x.ld},
        **{"y": y, "incy": y.ld, "A": a, "lda": a.ld},
    }
    flops = 2 * m * n + min(m, n), 8 * m * n + 6 * min(m, n)
    return _moving(2 * m * n + m + n, _uniform(function, params, arguments, "x:T y:N A:N", 1, flops))


def dot(function: str, params: BlasParams) -> Call:
    (n,) = _dimensions(params, "n")
    x, y = _vector(params, "incx", n), _vector(params, "incy", n)
    arguments = {"n": n, "x": x, "incx": x.ld, "y": y, "incy": y.ld, "result": Shape(1, 1, 1)}
    return _moving(2 * n, _uniform(function, params, arguments, "x:N y:T result:N", 0, (2 * n, 8 * n)))


def nrm2(function: str, params: BlasParams) -> Call:
    (n,) = _dimensions(params, "n")
    x = _vector(params, "incx", n)
    arguments = {"n": n, "x": x, "incx": x.ld, "result": Shape(1, 1, 1)}
    call = _uniform(function, params, arguments, "x:N x:C result:N", 0, (2 * n, 8 * n))
    call.result = call.precision.real
    return _moving(n, call)


def axpy(function: str, params: BlasParams) -> Call:
    (n,) = _dimensions(params, "n")
    x, y = _vector(params, "incx", n), _vector(params, "incy", n)
    arguments = {"n": n, "alpha": params.alpha, "x": x, "incx": x.ld, "y": y, "incy": y.ld}
    return _moving(3 * n, _uniform(function, params, arguments, "x:N x:N y:N", 1, (2 * n, 8 * n)))


def scal(function: str, params: BlasParams) -> Call:
    (n,) = _dimensions(params, "n")
    x = _vector(params, "incx", n)
    arguments = {"n": n, "alpha": params.alpha, "x": x, "incx": x.ld}
    return _moving(2 * n, _uniform(function, params, arguments, "x:N x:N x:N", 1, (n, 6 * n)))


class Function(NamedTuple):
    build: Callable[[str, BlasParams], Call]
    param_names: str  # beside those that every routine takes
    params_type: type[BlasParams] = BlasParams


_GEMM, _BATCH = "m n k lda ldb ldc alpha beta", "stride_a stride_b stride_c batch_count"
_MIXED = "ldd compute_type output_type"
FUNCTIONS = {
    "gemm": Function(gemm, f"{_GEMM} transpose", GemmParams),
    "gemm_ex": Function(gemm, f"{_GEMM} {_MIXED} transpose", GemmParams),
    "gemm_strided_batched": Function(gemm, f"{_GEMM} {_BATCH} transpose", GemmParams),
    "gemm_strided_batched_ex": Function(gemm, f"{_GEMM} {_BATCH} {_MIXED} transpose", GemmParams),
    "trsm": Function(trsm, "m n lda ldb alpha side uplo diag transpose"),
    "gemv": Function(gemv, "m n lda incx incy alpha beta transpose"),
    "ger": Function(ger, "m n lda incx incy alpha"),
    "dot": Function(dot, "n incx incy"),
    "axpy": Function(axpy, "n incx incy alpha"),
    "scal": Function(scal, "n incx alpha", ScalParams),
    "nrm2": Function(nrm2, "n incx"),
}


def build_call(function: str, params: Params) -> Call:
    """Returns the call that parameters stand for. Raises ValueError if they make no sense together."""
    build, _, params_type = FUNCTIONS[function]
    return build(function, params_type(**params))


def call_of(case: Case) -> Call:
    return build_call(case.workload, case.params)
