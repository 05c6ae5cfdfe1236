# yaml-language-server: $schema=../../schemas/override.schema.json
# RDNA 3: TheRock's level 1 and 2 sizes, which outgrow the Infinity Cache.
rocblas:
  gemv: &large
    matrix:
      shape:
        - {m: 30001, n: 30001, lda: 30002}
        - {m: 20001, n: 20001, lda: 20001}
  ger: *large
  dot:
    matrix: {n: [1000, 100000002, 50000002]}
