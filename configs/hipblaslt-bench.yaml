# yaml-language-server: $schema=../schemas/config.schema.json
description: Square products and attention's batched ones, through hipblaslt-bench.
defaults:
  tool: hipblaslt-bench
suites:
  square:
    matrix:
      precision: [f16, bf16]
      size: [2048, 4096, 8192]
      transpose: [NN, NT, TN]
      verify: false  # the CPU's product would take minutes
  attention:
    matrix:
      shape:
        - {m: 2048, n: 2048, k: 128, batch_count: 8, transpose: TN}
        - {m: 128, n: 2048, k: 2048, batch_count: 8, transpose: NN}
