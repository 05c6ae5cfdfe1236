"""An OpenCL kernel from a .cl file, through PyOpenCL."""

from functools import cache
from pathlib import Path

import numpy as np
import pyopencl as cl
from pyopencl.array import empty_like, to_device

import runner


@cache
def build(context):
    return cl.Program(context, Path(__file__).with_name("triad.cl").read_text()).build().triad


def triad(n, block, device):
    if not (queue := device.queue):
        raise runner.Skip("needs --backend opencl")
    kernel = build(queue.context)
    host_x, host_y = np.random.default_rng(0).standard_normal((2, n), np.float32)
    x, y = to_device(queue, host_x), to_device(queue, host_y)
    out = empty_like(x)

    def call():
        kernel(queue, (n,), (block,), out.data, x.data, y.data, np.float32(2))
        return out

    return runner.Work(call, reference=2 * host_x.astype(np.float64) + host_y, bytes=3 * x.nbytes)
