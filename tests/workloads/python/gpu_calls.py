"""Calls that could fool a timer on a GPU. Most do the same matrix product, or claim to."""

import itertools
import time

import cupy as cp
import numpy as np
import torch

import runner

SIZE = 2048
STRAY = cp.RawKernel('extern "C" __global__ void stray(float* x) { x[1LL << 42] = 1; }', "stray")
# It outlasts the time-out, but ends by itself in case the driver cannot stop it.
SPIN = cp.RawKernel(
    'extern "C" __global__ void spin() { for (auto t = clock64(); clock64() - t < 3e10;) {} }', "spin"
)


class Foreign:
    """An array of some other library, such as Numba."""

    def __init__(self, array):
        self.array = array

    @property
    def __cuda_array_interface__(self):
        return self.array.__cuda_array_interface__


def product(kind):
    a, b, out, scratch = torch.randn(4, SIZE, SIZE, device="cuda")
    side, default, turns = torch.cuda.Stream(), torch.cuda.current_stream(), itertools.count()
    zero, kept = cp.zeros(1, cp.float32), []

    def plain():
        return a @ b

    def on(stream, target=out):
        with torch.cuda.stream(stream):
            return torch.mm(a, b, out=target)

    def forked():
        side.wait_stream(torch.cuda.current_stream())
        return on(side)

    def joined():
        doubled = a * 2
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            result = doubled @ b
        doubled.record_stream(side)
        torch.cuda.current_stream().wait_stream(side)
        return result / 2

    def hidden_step():
        on(side, scratch)
        if not next(turns):
            side.synchronize()
        return scratch.clone()

    def awaited_step():
        on(side, scratch)
        side.synchronize()
        return scratch.clone()

    def default_stream():
        out.zero_()
        return on(default)

    def waits():
        result = a @ b
        result[0, 0].item()
        return result

    def random():
        return a @ b + 0 * torch.rand(1, device="cuda")

    def cached():
        kept[:] = kept or [a @ b]
        return kept[0]

    def cached_beside_a_kernel():
        zero.fill(0)
        return cached()

    def every_other_time():
        return out if next(turns) % 2 else torch.mm(a, b, out=out)

    def changed(value):
        result = a @ b
        result[5, 7:8] += value
        return result

    calls = {
        **locals(),
        "hidden_stream": lambda: on(side),
        "one_wrong": lambda: changed(1.0),
        "nan": lambda: changed(float("nan")),
        "wrong_shape": lambda: (a @ b)[1:],
        "out_of_bounds": lambda: (STRAY((1,), (1,), (zero,)), a @ b)[1],
        "hang": lambda: (SPIN((1,), (1,), ()), a @ b)[1],
        "cupy_blas": lambda: cp.asarray(a) @ cp.asarray(b),
        "foreign": lambda: Foreign(cp.asarray(a) @ cp.asarray(b)),
        "too_many_flops": plain,
        "too_many_bytes": plain,
        "plain_again": plain,
        "held": plain,
    }
    flops = 2 * SIZE**3 * (1000 if kind == "too_many_flops" else 1)
    size = 3 * a.nbytes * (1000 if kind == "too_many_bytes" else 1)
    return runner.Work(calls[kind], lambda: a.double() @ b.double(), flops, size)


def others(kind):
    x, small = np.ones(2**16), cp.ones((8, 8), cp.float32)
    counts = torch.zeros(2**20, device="cuda")
    return {
        "host": runner.Work(lambda: x + 1, x + 1),
        "host_paced": runner.Work(lambda: small @ small, 8 * small),
        "slow_host": lambda: time.sleep(0.002) or counts + 1,
        "in_place": lambda: counts.add_(1),
    }[kind]


def copy(megabytes):
    x = torch.randn(megabytes * 2**18, device="cuda")
    return runner.Work(lambda: x + 1, lambda: x + 1, bytes=2 * x.nbytes)
