# yaml-language-server: $schema=../schemas/config.schema.json
description: >-
  Where the BLAS library leaves speed unused. Each case runs through the library and as `tuned`, and sizes
  come with a neighbour, so that cliffs show.
x-both: &both [vendor, tuned]
x-matrices: &matrices
  precision: [s, d]
  size: [16383, 16384]
x-small: &small {max_time: 0.25, matrix: {size: [1023, 1024], precision: s}}
suites:
  gemm:
    benchmark: gemm
    matrix: {precision: [s, d, h, bf16], size: [2047, 2048, 4095, 4096], impl: *both}
    overrides:
      cpu: {max_time: 0.25, matrix: {size: [255, 256], precision: s}}
  int8:
    benchmark: gemm
    matrix: {precision: i8, size: 4096, transpose: [NN, TN], impl: *both}
    overrides:
      cpu: {enabled: false}
  gemv:
    benchmark: gemv
    matrix: {<<: *matrices, transpose: [N, T], impl: *both}
    overrides: {cpu: *small}
  ger:
    benchmark: ger
    matrix: {<<: *matrices, impl: *both}
    overrides: {cpu: *small}
  axpy: &vectors
    benchmark: axpy
    matrix: {precision: [s, d], n: 100000001, impl: *both}
    overrides:
      cpu: {max_time: 0.25, matrix: {n: 2000001, precision: s}}
  scal: {<<: *vectors, benchmark: scal}
  dot: {<<: *vectors, benchmark: dot}
  nrm2: {<<: *vectors, benchmark: nrm2}
