# yaml-language-server: $schema=../schemas/config.schema.json
description: rocBLAS routines that have no built-in benchmark. Parameters are rocblas-bench's flags.
defaults:
  tool: rocblas-bench
  iterations: 100
  cold_iterations: 100
suites:
  level3:
    matrix:
      function: [syrk, symm, trmm]
      precision: [s, d]
      size: [2048, 4096]
