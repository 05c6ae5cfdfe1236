"""A CUDA kernel from a .cu file, through CuPy."""

from pathlib import Path

import cupy as cp

import runner

KERNEL = cp.RawKernel(Path(__file__).with_name("triad.cu").read_text(), "triad")


def triad(n, block):
    x, y = cp.random.default_rng(0).standard_normal((2, n), cp.float32)
    out = cp.empty_like(x)

    def call():
        KERNEL(((n + block - 1) // block,), (block,), (out, x, y, cp.float32(2), cp.int64(n)))
        return out

    return runner.Work(call, reference=lambda: 2 * x.astype(cp.float64) + y, bytes=3 * x.nbytes)
