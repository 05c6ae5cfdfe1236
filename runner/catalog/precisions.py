"""Number formats and their spellings."""

from dataclasses import dataclass

from runner.catalog.declare import Schema, choice


@dataclass(frozen=True)
class Precision:
    name: str
    exponent_bits: int
    mantissa_bits: int
    spellings: str

    @property
    def size_bytes(self) -> int:
        return (1 + self.exponent_bits + self.mantissa_bits) // 8

    @property
    def roundoff(self) -> float:
        """The largest relative error of one rounding."""
        return 2.0 ** -(self.mantissa_bits + 1)


PRECISIONS = {
    precision.name: precision
    for precision in (
        Precision("f16", 5, 10, "h fp16 f16_r float16 half"),
        Precision("f32", 8, 23, "s fp32 f32_r float32 float single"),
        Precision("f64", 11, 52, "d fp64 f64_r float64 double"),
    )
}


def precision_choice(description: str) -> Schema:
    aliases = {word: name for name, precision in PRECISIONS.items() for word in precision.spellings.split()}
    return choice(description, *PRECISIONS, aliases=aliases)
