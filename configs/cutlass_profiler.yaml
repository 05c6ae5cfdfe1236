# yaml-language-server: $schema=../schemas/config.schema.json
description: Every half-precision TN GEMM kernel that the installed cutlass_profiler was built with.
suites:
  gemm:
    tool: cutlass_profiler
    matrix: {m: 4096, n: 4096, k: 4096, A: "f16:row", B: "f16:column"}
