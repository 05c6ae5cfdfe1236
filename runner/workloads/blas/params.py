"""The parameters, settings and details of the BLAS benchmarks."""

from typing import Annotated, Any, TypedDict

from runner.fields import IN_EVERY_ID, Declared, Effect, Schema, choice, integer, number, text
from runner.model.facts import DetailFacts
from runner.model.settings import COLD_ITERATIONS, INITIALIZATION, ITERATIONS, SEED, TimedSettings
from runner.spec.precisions import GEMM_TYPES, PRECISIONS, precision_choice
from runner.workloads.blas.rocblas_bench import RocblasSettings

TRANSPOSE_PAIRS = [a + b for a in "NTC" for b in "NTC"]
_CACHE = choice("Reuse the operands, or rotate copies so that none stays cached.", "warm", "cold")


def _extent(description: str, **more: Any) -> Schema:
    return integer(description, maximum=2**31 - 1, **more)  # the libraries take 32-bit integers


def _letter(description: str, **words: str) -> Schema:
    return choice(description, *words.values(), aliases=words)


class BlasParams(Declared):
    """The parameters of all routines. `calls.FUNCTIONS` says which of them each takes."""

    size: Annotated[int | None, _extent("Sets m, n and k.")] = None
    m: Annotated[int | None, _extent("Rows of the result, or of A in level 2.")] = None
    n: Annotated[int | None, _extent("Columns of the result, or of A in level 2; a vector's length.")] = None
    k: Annotated[int | None, _extent("The inner dimension.")] = None
    lda: Annotated[int | None, _extent("Leading dimension of A; by default its rows.")] = None
    ldb: Annotated[int | None, _extent("Leading dimension of B; by default its rows.")] = None
    ldc: Annotated[int | None, _extent("Leading dimension of C; by default its rows.")] = None
    ldd: Annotated[int | None, _extent("Leading dimension of D; by default its rows.")] = None
    incx: Annotated[int, _extent("Distance between the elements of x.")] = 1
    incy: Annotated[int, _extent("Distance between the elements of y.")] = 1
    batch_count: Annotated[int, _extent("Products in one call.")] = 1
    stride_a: Annotated[
        int | None,
        integer("Elements from one A of a batch to the next; by default its size.", 0, maximum=2**62),
    ] = None
    stride_b: Annotated[
        int | None,
        integer("Elements from one B of a batch to the next; by default its size.", 0, maximum=2**62),
    ] = None
    stride_c: Annotated[
        int | None,
        integer("Elements from one C of a batch to the next; by default its size.", 0, maximum=2**62),
    ] = None
    side: Annotated[str, _letter("The side of the unknowns on which A stands.", left="L", right="R")] = "L"
    uplo: Annotated[str, _letter("The triangle that holds A.", upper="U", lower="L")] = "U"
    diag: Annotated[
        str, _letter("Whether A's diagonal is taken to be ones (U) or read (N).", non_unit="N", unit="U")
    ] = "N"
    # With alpha = 0 a library skips the product, and the flop count would be a fiction.
    alpha: Annotated[float, number("Scales the product.", **{"not": {"const": 0}})] = 1
    beta: Annotated[float, number("Scales the output's earlier values.")] = 0
    precision: Annotated[
        str,
        precision_choice("The operands' type.", *(n for n, p in PRECISIONS.items() if p.letter)),
        IN_EVERY_ID,
    ] = "f32"
    compute_type: Annotated[
        str | None, precision_choice("The type that sums are kept in; by default the narrowest possible.")
    ] = None
    output_type: Annotated[
        str | None, precision_choice("The type of C; by default the precision (bf16 for f8, i32 for i8).")
    ] = None
    impl: Annotated[
        str, choice("The library's routine, or the fastest way that runner knows.", "vendor", "tuned")
    ] = "vendor"
    calls: Annotated[
        int | None,
        integer("How often an application makes this call; weights the case.", **{"x-label": True}),
    ] = None
    flags: Annotated[
        str | None, text("Further rocblas-bench flags; only the native back end runs such a case.")
    ] = None
    transpose: Annotated[str, choice("Whether A is transposed.", *"NTC"), IN_EVERY_ID] = "N"
    iterations: Annotated[int | None, ITERATIONS] = None
    cold_iterations: Annotated[int | None, COLD_ITERATIONS] = None
    initialization: Annotated[str | None, INITIALIZATION] = None
    cache: Annotated[str | None, _CACHE] = None


class GemmParams(BlasParams):
    precision: Annotated[str, precision_choice("The type of A and B.", *GEMM_TYPES), IN_EVERY_ID] = "f32"
    transpose: Annotated[str, choice("Whether A, then B, is transposed.", *TRANSPOSE_PAIRS), IN_EVERY_ID] = (
        "NN"
    )


class ScalParams(BlasParams):
    # At 1, libraries return at once.
    alpha: Annotated[float, number("The factor; not 0 or 1.", **{"not": {"enum": [0, 1]}})] = 2


class BlasSettings(RocblasSettings, TimedSettings):
    """The keys of a program apply where rocblas-bench runs the case."""

    cache: Annotated[str, _CACHE, Effect.MEASUREMENT] = "warm"
    seed: Annotated[int, SEED, Effect.SETUP] = 0


class Tuning(TypedDict):
    choice: str
    screened_us: dict[str, float]


class BlasDetails(DetailFacts, total=False):
    seed: int
    tuning: Tuning
