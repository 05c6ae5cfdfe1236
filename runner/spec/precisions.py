"""Number formats and their spellings."""

from dataclasses import dataclass

from runner.fields import Schema, choice


@dataclass(frozen=True)
class Precision:
    name: str
    exponent_bits: int  # 0 for an integer
    mantissa_bits: int
    spellings: str
    rocblas: str  # rocblas-bench's name for the stored type
    letter: str = ""  # in the names of BLAS routines; a type without one has only mixed-type GEMM
    parts: int = 1  # 2 for a complex number
    # Mantissa bits that matrix units keep of a product, where that is fewer than the sum's type has.
    product_bits: int | None = None

    @property
    def part_bytes(self) -> int:
        return (1 + self.exponent_bits + self.mantissa_bits) // 8

    @property
    def size_bytes(self) -> int:
        return self.parts * self.part_bytes

    @property
    def is_complex(self) -> bool:
        return self.parts == 2

    @property
    def is_integer(self) -> bool:
        return not self.exponent_bits

    @property
    def real(self) -> "Precision":
        """The type of a complex number's real part, or this type if it is real."""
        return PRECISIONS[self.name.removesuffix("_c")]

    @property
    def dtype(self) -> str:
        """NumPy's code, for the types that sums are kept in."""
        return f"{'i' if self.is_integer else 'c' if self.is_complex else 'f'}{self.size_bytes}"

    @property
    def roundoff(self) -> float:
        """The largest relative error of one rounding."""
        return 0.0 if self.is_integer else 2.0 ** -(self.mantissa_bits + 1)

    @property
    def smallest_normal(self) -> float:
        return 1.0 if self.is_integer else 2.0 ** (2 - (1 << (self.exponent_bits - 1)))


PRECISIONS = {
    precision.name: precision
    for precision in (
        Precision("f16", 5, 10, "h fp16 f16_r float16 half", "f16_r", "h"),
        Precision("f32", 8, 23, "s fp32 f32_r float32 float single", "f32_r", "s"),
        Precision("f64", 11, 52, "d fp64 f64_r float64 double", "f64_r", "d"),
        Precision("f32_c", 8, 23, "c complex64", "f32_c", "c", parts=2),
        Precision("f64_c", 11, 52, "z complex128", "f64_c", "z", parts=2),
        Precision("bf16", 8, 7, "bf16_r bfloat16", "bf16_r"),
        Precision("tf32", 8, 23, "xf32 xf32_r tensorfloat32", "f32_r", product_bits=10),
        Precision("f8", 4, 3, "fp8 f8_r e4m3 fp8_e4m3 float8_e4m3fn", "f8_r", product_bits=10),
        Precision("i8", 0, 7, "int8 i8_r", "i8_r"),
        Precision("i32", 0, 31, "int32 i32_r", "i32_r"),
    )
}

# For each type of GEMM's A and B, the pairs (type of the sums, type of C). The first is the default.
GEMM_TYPES: dict[str, tuple[tuple[str, str], ...]] = {
    "f16": (("f16", "f16"), ("f32", "f16"), ("f32", "f32")),
    **{name: ((name, name),) for name in ("f32", "f64", "f32_c", "f64_c")},
    "bf16": (("f32", "bf16"), ("f32", "f32")),
    "tf32": (("f32", "f32"),),
    "f8": (("f32", "bf16"), ("f32", "f16"), ("f32", "f32")),
    "i8": (("i32", "i32"),),
}


def precision_choice(description: str, *names: str) -> Schema:
    """Returns the schema of a choice among the named precisions, or among all if none is named."""
    names = names or tuple(PRECISIONS)
    aliases = {word: name for name in names for word in PRECISIONS[name].spellings.split()}
    return choice(description, *names, aliases=aliases)
