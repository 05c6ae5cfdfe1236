# yaml-language-server: $schema=../schemas/config.schema.json
# Twelve minutes of load, for faults that need heat.
suites:
  compute:
    benchmark: burn
    min_time: 3min
    matrix: {size: 8192, precision: [f32, f16]}
  pulsed:
    benchmark: burn
    min_time: 20
    matrix: {size: 8192, precision: f16, pulse_seconds: [0.05, 0.5, 2]}
  memory:
    benchmark: memory
    min_time: 3min
    matrix: {test: copy, free_fraction: 0.9}
  memtest:
    benchmark: memtest
    min_time: 1min
  transfer:
    benchmark: transfer
    min_time: 1min
    matrix: {test: host_to_device_bidirectional_memcpy_ce}
  sensors:
    benchmark: health
    matrix:
      check: [ecc, xid, remaps, slowdown, memory_temperature, power_limit, inforom,
              link, pcie_replays, gpu_links, gpu_count, infiniband]
