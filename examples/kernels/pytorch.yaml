# runner run examples/kernels/pytorch.yaml
suites:
  matmul:
    python: matmul_torch.py:matmul
    matrix: {size: [256, 512], dtype: [float32, bfloat16]}
    overrides:
      nvidia: &gpu {matrix: {size: [1024, 4096]}}
      amd: *gpu
