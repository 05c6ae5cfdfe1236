# runner run examples/kernels/triton.yaml
suites:
  softmax:
    python: softmax_triton.py:softmax
    matrix:
      rows: 4096
      cols: [1024, 8192]
      variant: [{impl: torch}, {impl: triton, warps: 4}, {impl: triton, warps: 16}]
    relative_to: {impl: torch}
