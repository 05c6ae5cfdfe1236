"""The PyTorch operations that versus_timers.py and light_cases.py time."""

import torch
from torch.nn import functional

import runner


def attention(q, k, v):
    return functional.scaled_dot_product_attention(q, k, v, is_causal=True)


# Each name's function, and the shapes of its inputs for a size.
OPERATIONS = {
    "add": (torch.add, lambda n: [(n,), (n,)]),
    "softmax": (lambda x: x.softmax(-1), lambda n: [(n, 1024)]),
    "gelu": (functional.gelu, lambda n: [(n, 4096)]),
    "row_sums": (lambda x: x.sum(-1), lambda n: [(n, 4096)]),
    "layer_norm": (lambda x: functional.layer_norm(x, x.shape[-1:]), lambda n: [(n, 8192)]),
    "linear": (functional.linear, lambda n: [(n, 4096), (14336, 4096)]),
    "matmul": (torch.matmul, lambda n: [(n, n), (n, n)]),
    "attention": (attention, lambda n: [(4, 32, n, 128)] * 3),
    "convolution": (functional.conv2d, lambda n: [(n, 256, 56, 56), (256, 256, 3, 3)]),
}


def operation(name, size):
    """Returns the work without a reference: only its time matters here."""
    function, shapes = OPERATIONS[name]
    torch.manual_seed(0)
    inputs = [torch.randn(shape, dtype=torch.bfloat16, device="cuda") for shape in shapes(size)]
    return runner.Work(lambda: function(*inputs), bytes=sum(x.nbytes for x in (*inputs, function(*inputs))))


def light(size, device):
    x = torch.randn(size, 1024, device=device.torch)
    return runner.Work(lambda: x.softmax(-1), lambda: x.double().softmax(-1), bytes=2 * x.nbytes)
