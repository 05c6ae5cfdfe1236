# runner run examples/kernels/numpy.yaml --backend cpu
suites:
  row-norms:
    python: row_norms.py:row_norms
    matrix: {rows: 1024, cols: [256, 4096], impl: [linalg, einsum]}
    relative_to: {impl: linalg}
