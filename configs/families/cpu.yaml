# yaml-language-server: $schema=../../schemas/override.schema.json
# Sizes that two cores finish in seconds. A shared CPU seldom settles, so sampling is cut short.
rocblas:
  "*": {max_time: 0.25}
  gemm:
    matrix: {size: [255, 256, 511, 512]}
  gemv: &small
    matrix:
      shape:
        - {m: 1000, n: 1000, lda: 1000}
        - {m: 2001, n: 2001, lda: 2002}
  ger: *small
  dot:
    matrix: {n: [1000, 100001, 2000002]}
  gemm_ex:
    matrix: {size: [256]}
