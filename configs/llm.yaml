description: The operations of a Llama 3 layer in PyTorch, each verified. Without PyTorch they are skipped.
defaults:
  matrix: {dtype: bfloat16}
suites:
  attention-prefill:
    description: Causal attention over a whole prompt, with grouped key and value heads.
    python: llm.py:prefill
    matrix: {heads: [32, 64], kv_heads: 8, head_size: 128, batch: 1, tokens: [2048, 8192]}
    overrides:
      cpu: {matrix: {heads: 32, tokens: 128}}
  attention-decode:
    description: One new token of each sequence attends to its key and value cache.
    python: llm.py:decode
    cache: cold
    matrix: {heads: [32, 64], kv_heads: 8, head_size: 128, batch: [1, 32], context: 8192}
    overrides:
      cpu: {cache: warm, matrix: {heads: 32, batch: 1, context: 512}}
  rms-norm:
    python: llm.py:rms_norm
    matrix: {hidden: [4096, 8192], tokens: [32, 8192]}
    overrides:
      cpu: {matrix: {hidden: 4096, tokens: 32}}
  softmax:
    description: The distribution over the vocabulary, which is kept in float32.
    python: llm.py:softmax
    matrix: {dtype: float32, vocabulary: 128256, tokens: [32, 1024]}
    overrides:
      cpu: {matrix: {tokens: 4}}
  swiglu:
    description: The gated activation between the projections of the feed-forward block.
    python: llm.py:swiglu
    matrix: {intermediate: [14336, 28672], tokens: [32, 8192]}
    overrides:
      cpu: {matrix: {intermediate: 14336, tokens: 32}}
