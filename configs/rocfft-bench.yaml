# yaml-language-server: $schema=../schemas/config.schema.json
description: Transforms in one, two and three dimensions, through rocfft-bench.
defaults:
  tool: rocfft-bench
suites:
  complex:
    matrix:
      length: [1048576, 2048x2048, 128x128x128]
      precision: [f32, f64]
  real:
    matrix:
      length: [2048x2048, 128x128x128]
      transform: [real_forward, real_inverse]
      out_of_place: true
