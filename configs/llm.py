"""The functions of llm.yaml. Each reference is the plain formula, in a wider type."""

import math

import runner

try:
    import torch
    from torch.nn import functional
except ModuleNotFoundError as error:
    raise runner.Skip(f"needs PyTorch ({error}); install its build for this device") from None

EPSILON = 1e-5  # Llama 3's


def normal(device, dtype, *shapes):
    """Returns a seeded tensor of normal values for each shape, or skips the case if they cannot be made."""
    kind = torch.device(device.torch).type
    if not getattr(torch, kind).is_available():
        raise runner.Skip(f"PyTorch {torch.__version__} cannot use {device.name}; install its build for it")
    generator = torch.Generator(device.torch).manual_seed(0)
    options = {"generator": generator, "dtype": getattr(torch, dtype), "device": device.torch}
    try:
        return [torch.randn(shape, **options) for shape in shapes]
    except torch.OutOfMemoryError:
        raise runner.Skip("the inputs do not fit in the device's memory") from None


def plain_attention(query, key, value, causal):
    """Works one head at a time, so that only one head's scores are in memory."""
    group, output = query.shape[1] // key.shape[1], torch.empty_like(query, dtype=torch.float32)
    for head in range(query.shape[1]):
        scores = query[:, head].float() @ key[:, head // group].float().mT / math.sqrt(query.shape[-1])
        if causal:
            scores.masked_fill_(torch.ones_like(scores, dtype=torch.bool).triu(1), -math.inf)
        output[:, head] = scores.softmax(-1) @ value[:, head // group].float()
    return output


def attention(query, key, value, causal):
    """Returns the call, its reference and its bytes, as arguments of `runner.Work`."""
    return {
        "call": lambda: functional.scaled_dot_product_attention(
            query, key, value, is_causal=causal, enable_gqa=True
        ),
        "reference": lambda: plain_attention(query, key, value, causal),
        "bytes": 2 * query.nbytes + key.nbytes + value.nbytes,
    }


def prefill(batch, heads, kv_heads, head_size, tokens, dtype, device):
    shapes = [(batch, count, tokens, head_size) for count in (heads, kv_heads, kv_heads)]
    # Two products of 2 flops for each pair of a token and one at or before it.
    flops = 4 * batch * heads * head_size * tokens * (tokens + 1) // 2
    return runner.Work(**attention(*normal(device, dtype, *shapes), causal=True), flops=flops)


def decode(batch, heads, kv_heads, head_size, context, dtype, device):
    cached = (batch, kv_heads, context, head_size)
    tensors = normal(device, dtype, (batch, heads, 1, head_size), cached, cached)
    # The new token is the last, so it sees the whole cache and needs no mask.
    return runner.Work(**attention(*tensors, causal=False))


def rms_norm(tokens, hidden, dtype, device):
    x, weight = normal(device, dtype, (tokens, hidden), (hidden,))
    return runner.Work(
        lambda: functional.rms_norm(x, (hidden,), weight, EPSILON),
        reference=lambda: x * (x.double().square().mean(-1, keepdim=True) + EPSILON).rsqrt() * weight,
        bytes=2 * x.nbytes + weight.nbytes,
    )


def softmax(tokens, vocabulary, dtype, device):
    (x,) = normal(device, dtype, (tokens, vocabulary))

    def reference():
        weights = x.double().exp()
        return weights / weights.sum(-1, keepdim=True)

    return runner.Work(lambda: x.softmax(-1), reference, bytes=2 * x.nbytes)


def swiglu(tokens, intermediate, dtype, device):
    gate, up = normal(device, dtype, *[(tokens, intermediate)] * 2)
    return runner.Work(
        lambda: functional.silu(gate) * up,
        reference=lambda: gate / (1 + (-gate.float()).exp()) * up,
        bytes=3 * gate.nbytes,  # what a fused kernel would move
    )
