"""A Triton kernel beside PyTorch's, with its launch parameter as an axis."""

import torch
import triton
import triton.language as tl

import runner


@triton.jit
def one_row(source, target, cols, WIDTH: tl.constexpr):
    lanes = tl.arange(0, WIDTH)
    places, inside = tl.program_id(0).to(tl.int64) * cols + lanes, lanes < cols
    scores = tl.load(source + places, inside, float("-inf"))
    weights = tl.exp(scores - tl.max(scores, 0))
    tl.store(target + places, weights / tl.sum(weights, 0), inside)


def softmax(rows, cols, impl, warps=4):
    x = torch.randn(rows, cols, device="cuda")

    def with_triton():
        out = torch.empty_like(x)
        one_row[(rows,)](x, out, cols, triton.next_power_of_2(cols), num_warps=warps)
        return out

    call = with_triton if impl == "triton" else lambda: x.softmax(-1)
    return runner.Work(call, reference=lambda: x.double().softmax(-1), bytes=2 * x.nbytes)
