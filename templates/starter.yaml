# Each suite is a matrix, and each point of it is one case. `runner plan` lists the cases,
# `runner validate` checks this file, and `runner schema config` prints a schema for your editor.
defaults:
  timeout: 120                      # seconds for each case

suites:
  gemm:
    benchmark: gemm
    matrix:
      size: [1024, 2048, 4096]      # sets m, n and k
      precision: [f32, f64]
      transpose: [NN, NT]           # A, then B
    exclude:
      - {precision: f64, transpose: NT}
    overrides:                      # by device family; replaces the axes that it names
      hopper: {matrix: {size: [2048, 4096, 8192]}}
      gfx94X: {matrix: {size: [2048, 4096, 8192]}}
      cpu: {matrix: {size: [128, 256, 512]}, max_time: 0.25}

  gemv:
    benchmark: gemv
    matrix:
      shape:                        # values that move together
        - {m: 4096, n: 4096}
        - {m: 16384, n: 8192}
    overrides:
      cpu: {matrix: {shape: [{m: 1024, n: 1024}, {m: 2048, n: 1024}]}, max_time: 0.25}

  # Any program that prints CSV can be a suite:
  # mine:
  #   command: [./bench, --n, "{{ n }}"]
  #   matrix: {n: [1024, 4096]}
  #   parse: csv
  #   metrics:
  #     gflops: {unit: GFLOP/s, better: higher}
