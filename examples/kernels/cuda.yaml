# runner run examples/kernels/cuda.yaml
suites:
  triad:
    python: triad_cuda.py:triad
    matrix: {n: [65536, 67108864], block: [128, 256, 1024]}
    relative_to: {block: 256}
