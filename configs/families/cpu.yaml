# yaml-language-server: $schema=../../schemas/override.schema.json
# Sizes that two cores finish in seconds. A shared CPU seldom settles, so sampling is cut short.
rocblas:
  "*": {max_time: 0.25}
  gemm:
    matrix: {size: [255, 256, 511, 512]}
  gemv: &small
    matrix:
      shape:
        - {m: 1000, n: 1000, lda: 1000}
        - {m: 2001, n: 2001, lda: 2002}
  ger: *small
  dot:
    matrix: {n: [1000, 100001, 2000002]}
  gemm_ex:
    matrix: {size: [256]}
memory:
  "*": &brief {max_time: 0.1}
  bandwidth: &chunk
    matrix: {chunk_bytes: 128MiB}
  strided:
    matrix: {chunk_bytes: 4MiB, element_bytes: 16}
  pools:
    # Chunks of a shared CPU differ by chance, and its threads are loop iterations.
    matrix: {chunk_bytes: 1MiB, slow_percent: 100}
  scan: &few_chunks
    matrix: {free_fraction: null, chunk_bytes: 32MiB, chunk_count: 4, slow_percent: 100}
  stream:
    matrix: {array_bytes: 64MiB}
  cache_bandwidth: &sets
    matrix: {size_bytes: {from: 16KiB, to: 256MiB, factor: 4}}
  cache_latency: *sets
transfer:
  "*": *brief
  pinned: &copy
    matrix: {size_bytes: 64MiB}
  pageable: *copy
  on_device: *copy
transfer-sizes:
  "*":
    max_time: 0.1
    matrix: {size_bytes: {from: 4KiB, to: 16MiB, factor: 16}}
shared-memory:
  "*":
    max_time: 0.1
    matrix: {size_bytes: 64MiB}
module-load:
  generated:
    matrix: {kernels: 8}
health:
  "*": *brief
  compute: &gemm
    matrix: {size: 512, precision: f32}
  memory: *chunk
  transfer: *copy
soak:
  "*": {min_time: 3}
  compute: *gemm
  pulsed:
    min_time: 1
    matrix: {size: 512, precision: f32, pulse_seconds: 0.05}
  memory: *few_chunks
  memtest: &tested
    matrix: {size_bytes: 64MiB}
  transfer: *copy
accept:
  burn: &burn
    min_time: 0.5
    matrix: {size: 512}
  matrix_units: *burn
  doubles: *burn
  pulsed:
    min_time: 0.5
    matrix: {size: 512, precision: f32, pulse_seconds: 0.05}
  memtest: *tested
  bandwidth: {<<: [*brief, *chunk]}
  transfer: {<<: [*brief, *copy]}
accept-quick:
  burn:
    min_time: 0.2
    matrix: {size: 512, free_fraction: null}
  memtest: *tested
  transfer: {<<: [*brief, *copy]}
