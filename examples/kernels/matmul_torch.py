"""A PyTorch operation, on whichever device the run measures."""

import torch

import runner


def matmul(size, dtype, device):
    a, b = torch.randn(2, size, size, dtype=getattr(torch, dtype), device=device.torch)
    return runner.Work(
        lambda: a @ b, reference=lambda: a.double() @ b.double(), flops=2 * size**3, bytes=3 * a.nbytes
    )
