"""The constants that cuBLAS and cuBLASLt share."""

from runner.workloads.blas.calls import Call

CUBLAS_UNSUPPORTED = (8, 15)  # ARCH_MISMATCH, NOT_SUPPORTED
CUBLAS_OPERATIONS = {"N": 0, "T": 1, "C": 2}
CUDA_TYPES = {
    **{"f32": 0, "tf32": 0, "f64": 1, "f16": 2, "i8": 3, "f32_c": 4, "f64_c": 5},
    **{"i32": 10, "bf16": 14, "f8": 28},
}
_CUBLAS_COMPUTE = {"f16": 64, "f32": 68, "f64": 70, "i32": 72}
_CUBLAS_COMPUTE_TF32 = 77


def cublas_compute_type(call: Call) -> int:
    return _CUBLAS_COMPUTE_TF32 if call.precision.name == "tf32" else _CUBLAS_COMPUTE[call.compute.real.name]
