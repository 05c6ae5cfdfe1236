# yaml-language-server: $schema=../schemas/config.schema.json
description: >-
  The GEMMs of a transformer, in the types of machine learning. The widths are those of Llama 3 8B and 70B.
  A linear layer is TN, with m its outputs, k its inputs and n the tokens.
defaults:
  initialization: hpl  # fractions draw more power than small integers, as real weights do
x-types: &types
  - {precision: bf16}
  - {precision: f16, compute_type: f32}
  - {precision: f8}
  - {precision: i8}
  - {precision: tf32}
x-layers: &layers
  - {m: 6144, k: 4096}    # 8B: query, key and value
  - {m: 28672, k: 4096}   # 8B: gate and up
  - {m: 4096, k: 14336}   # 8B: down
  - {m: 10240, k: 8192}   # 70B: query, key and value
  - {m: 8192, k: 28672}   # 70B: down
x-small: &small
  max_time: 0.25
  matrix: {types: [{precision: f32}], layer: [{m: 768, k: 512}, {m: 512, k: 1792}]}
suites:
  prefill:
    benchmark: gemm_ex
    matrix: {types: *types, layer: *layers, n: 4096, transpose: TN}
    overrides:
      cpu: {<<: *small, adjust: [{when: {n: 4096}, set: {n: 256}}]}
  decode:
    description: Few tokens, so reading the weights takes the time. In a model they are never still cached.
    benchmark: gemm_ex
    cache: cold
    matrix: {types: *types, layer: *layers, n: 32, transpose: TN}
    overrides:
      cpu: {<<: *small, cache: warm}
  attention:
    description: Scores, then their product with the values, for 32 heads of 128 and 2,048 tokens.
    benchmark: gemm_strided_batched_ex
    matrix:
      types: [{precision: bf16}, {precision: f16, compute_type: f32}, {precision: tf32}]
      product: [{m: 2048, n: 2048, k: 128, transpose: TN}, {m: 128, n: 2048, k: 2048, transpose: NN}]
      batch_count: 32
    overrides:
      cpu:
        max_time: 0.25
        matrix: {types: [{precision: f32}], product: [{m: 256, n: 256, k: 64, transpose: TN}], batch_count: 4}
