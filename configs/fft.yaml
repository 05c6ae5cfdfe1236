# yaml-language-server: $schema=../schemas/config.schema.json
description: Batches of transforms in one, two and three dimensions, each too large for a GPU's cache.
defaults:
  benchmark: fft
suites:
  complex:
    matrix:
      problem:
        - {length: 1024, batch: 32768}
        - {length: 1000, batch: 32768}   # factors of 2 and 5
        - {length: 1009, batch: 32768}   # a prime
        - {length: 1048576, batch: 32}
        - {length: 2048x2048, batch: 8}
        - {length: 256x256x256, batch: 2}
      precision: [f32, f64]
      out_of_place: true
    overrides:
      cpu: &small
        max_time: 0.25
        matrix:
          problem: [{length: 1024, batch: 256}, {length: 256x256, batch: 4}, {length: 64x64x64, batch: 1}]
  real:
    matrix:
      problem:
        - {length: 4096, batch: 16384}
        - {length: 2048x2048, batch: 16}
        - {length: 200x200x200, batch: 8}
      transform: [real_forward, real_inverse]
      out_of_place: true
    overrides:
      cpu: *small
