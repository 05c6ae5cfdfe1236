"""Two ways to take the norm of each row with NumPy."""

import numpy as np

import runner

IMPLEMENTATIONS = {
    "linalg": lambda x: np.linalg.norm(x, axis=1),
    "einsum": lambda x: np.sqrt(np.einsum("ij,ij->i", x, x)),
}


def row_norms(rows, cols, impl):
    x = np.random.default_rng(0).standard_normal((rows, cols), np.float32)
    f = IMPLEMENTATIONS[impl]
    return runner.Work(
        lambda: f(x),
        reference=lambda: np.sqrt((x.astype(np.float64) ** 2).sum(axis=1)),
        flops=2 * x.size,
        bytes=x.nbytes,
    )
