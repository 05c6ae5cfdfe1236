# yaml-language-server: $schema=../schemas/config.schema.json
description: ALICE O2's memory benchmark, for CUDA or HIP, on the first gibibytes of the device's memory.
defaults:
  tool: o2-gpu-memory-benchmark
suites:
  types:
    matrix:
      test: [read, write, copy]
      type: [int8_t, int32_t, uint64_t, int4]
      chunks: "0:1"
  modes:
    matrix:
      mode: [seq, con, dis]
      pool: [mb, ab]
      chunks: "0:1 2:1"
  random:
    matrix:
      test: [rread, rwrite, rcopy]
      type: int32_t
      prime: 1000003
      chunks: "0:1"
