# yaml-language-server: $schema=../schemas/config.schema.json
# Ten minutes of load, for faults that need heat. Each case reports how much of its early rate it lost.
suites:
  compute:
    benchmark: gemm
    min_time: 3min
    matrix: {size: 8192, precision: [f32, f16]}
  memory:
    benchmark: memory
    min_time: 3min
    matrix: {test: copy, free_fraction: 0.9}
  transfer:
    benchmark: transfer
    min_time: 1min
    matrix: {test: host_to_device_bidirectional_memcpy_ce}
  sensors:
    benchmark: health
    matrix:
      check: [ecc, slowdown, link]
