# runner run examples/kernels/opencl.yaml --backend opencl
suites:
  triad:
    python: triad_opencl.py:triad
    matrix: {n: 4194304, block: [64, 256]}
    relative_to: {block: 64}
