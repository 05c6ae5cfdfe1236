# yaml-language-server: $schema=../schemas/config.schema.json
# Device memory. docs/probes.md explains every parameter.
suites:
  bandwidth:
    benchmark: memory
    matrix:
      test: [read, write, copy]
      element_bytes: [1, 4, 8, 16]
  strided:
    description: Neighbouring threads are a prime number of elements apart.
    benchmark: memory
    matrix:
      test: [strided_read, strided_write, strided_copy]
      element_bytes: [4, 16]
  pools:
    description: The O2 benchmark's modes and launch shapes.
    benchmark: memory
    matrix:
      test: read
      mode: [sequential, concurrent, distributed]
      pool: [single, multi, all, peak]
      chunk_bytes: 256MiB
      chunk_count: 4
  scan:
    description: Checks nearly all free memory, and names any slow chunk.
    benchmark: memory
    matrix:
      test: [read, write]
      free_fraction: 0.95
  stream:
    benchmark: stream
    matrix:
      test: [copy, mul, add, triad, dot]
  cache_bandwidth:
    benchmark: working_set
    matrix:
      test: bandwidth
      size_bytes: &sizes {from: 16KiB, to: 1GiB, factor: 2}
  cache_latency:
    benchmark: working_set
    matrix:
      test: latency
      size_bytes: *sizes
