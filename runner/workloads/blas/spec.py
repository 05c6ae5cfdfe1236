"""The BLAS benchmarks and their parameters."""

from collections.abc import Callable
from typing import Any, TypedDict

from runner.model import Case, Params
from runner.model.facts import DetailFacts
from runner.spec.declare import Schema, Workload, choice, integer, number, text
from runner.spec.precisions import GEMM_TYPES, PRECISIONS, precision_choice
from runner.spec.settings import SETTINGS as _COMMON
from runner.workloads.blas import calls
from runner.workloads.blas.calls import Call, Shape

__all__ = ["FUNCTIONS", "WORKLOADS", "Call", "Shape", "build_call", "call_of"]


class Tuning(TypedDict):
    choice: str
    screened_us: dict[str, float]


class BlasDetails(DetailFacts, total=False):
    seed: int
    tuning: Tuning


def _extent(description: str, **more: Any) -> Schema:
    return integer(description, maximum=2**31 - 1, **more)  # the libraries take 32-bit integers


def _letter(description: str, default: str, **words: str) -> Schema:
    return choice(description, *words.values(), aliases=words, default=default)


_PARAMS = {
    "size": _extent("Sets m, n and k."),
    "m": _extent("Rows of the result, or of A in level 2."),
    "n": _extent("Columns of the result, or of A in level 2; a vector's length."),
    "k": _extent("The inner dimension."),
    **{f"ld{x.lower()}": _extent(f"Leading dimension of {x}; by default its rows.") for x in "ABCD"},
    **{f"inc{x}": _extent(f"Distance between the elements of {x}.", default=1) for x in "xy"},
    "batch_count": _extent("Products in one call.", default=1),
    **{
        f"stride_{x.lower()}": integer(
            f"Elements from one {x} of a batch to the next; by default its size.", 0, maximum=2**62
        )
        for x in "ABC"
    },
    "side": _letter("The side of the unknowns on which A stands.", "L", left="L", right="R"),
    "uplo": _letter("The triangle that holds A.", "U", upper="U", lower="L"),
    "diag": _letter("Whether A's diagonal is taken to be ones (U) or read (N).", "N", non_unit="N", unit="U"),
    # With alpha = 0 a library skips the product, and the flop count would be a fiction.
    "alpha": number("Scales the product.", default=1, **{"not": {"const": 0}}),
    "beta": number("Scales the output's earlier values.", default=0),
    "precision": precision_choice("The operands' type.", *(n for n, p in PRECISIONS.items() if p.letter)),
    "compute_type": precision_choice("The type that sums are kept in; by default the narrowest possible."),
    "output_type": precision_choice("The type of C; by default the precision (bf16 for f8, i32 for i8)."),
    "impl": choice(
        "The library's routine, or the fastest way that runner knows.", "vendor", "tuned", default="vendor"
    ),
    "calls": integer("How often an application makes this call; weights the case.", **{"x-label": True}),
    "flags": text("Further rocblas-bench flags; only the native back end runs such a case."),
    **{key: _COMMON[key] for key in ("iterations", "cold_iterations", "initialization", "cache")},
}
_EVERYWHERE = "size precision impl calls flags iterations cold_iterations initialization cache"
_TRANSPOSES = {
    "N": choice("Whether A is transposed.", *"NTC"),
    "NN": choice("Whether A, then B, is transposed.", *(a + b for a in "NTC" for b in "NTC")),
}
# What a builder's functions declare differently.
_SPECIAL: dict[object, dict[str, Schema]] = {
    calls.gemm: {"precision": precision_choice("The type of A and B.", *GEMM_TYPES)},
    calls.scal: {
        "alpha": number("The factor; not 0 or 1.", default=calls.SCAL_ALPHA, **{"not": {"enum": [0, 1]}})
    },
}
_GEMM, _BATCH = "m n k lda ldb ldc alpha beta", "stride_a stride_b stride_c batch_count"
_MIXED = "ldd compute_type output_type"
# name: (builder, parameters, default transpose)
FUNCTIONS: dict[str, tuple[Callable[[str, Params], Call], str, str | None]] = {
    "gemm": (calls.gemm, _GEMM, "NN"),
    "gemm_ex": (calls.gemm, f"{_GEMM} {_MIXED}", "NN"),
    "gemm_strided_batched": (calls.gemm, f"{_GEMM} {_BATCH}", "NN"),
    "gemm_strided_batched_ex": (calls.gemm, f"{_GEMM} {_BATCH} {_MIXED}", "NN"),
    "trsm": (calls.trsm, "m n lda ldb alpha side uplo diag", "N"),
    "gemv": (calls.gemv, "m n lda incx incy alpha beta", "N"),
    "ger": (calls.ger, "m n lda incx incy alpha", None),
    "dot": (calls.dot, "n incx incy", None),
    "axpy": (calls.axpy, "n incx incy alpha", None),
    "scal": (calls.scal, "n incx alpha", None),
    "nrm2": (calls.nrm2, "n incx", None),
}


def build_call(function: str, params: Params) -> Call:
    """Raises ValueError for parameters that make no sense together."""
    return FUNCTIONS[function][0](function, params)


def call_of(case: Case) -> Call:
    return build_call(case.workload, case.params)


def _workload(name: str, builder: object, keys: str, transpose: str | None) -> Workload:
    params = {key: _PARAMS[key] for key in f"{keys} {_EVERYWHERE}".split()} | _SPECIAL.get(builder, {})
    defaults = {"precision": "f32"}
    if transpose:
        params["transpose"], defaults["transpose"] = _TRANSPOSES[transpose], transpose
    return Workload(
        name,
        "benchmark",
        params,
        backends=("native", "cupy", "cpu", "opencl"),
        defaults=defaults,
        check=call_of,
        implementation="runner.workloads.blas.run:run",
        analysis="runner.workloads.blas.headroom:Headroom",
    )


WORKLOADS = [_workload(name, *entry) for name, entry in FUNCTIONS.items()]
