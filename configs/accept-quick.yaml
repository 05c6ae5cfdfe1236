# yaml-language-server: $schema=../schemas/config.schema.json
# The quick form of accept, for a Slurm prolog or HealthCheckProgram. See docs/accept.md.
defaults: {timeout: 20}
suites:
  burn:
    benchmark: burn
    required: true
    min_time: 1
    matrix: {precision: f32, size: 4096, free_fraction: 0.1}
    expect:
      gflops: [{min_peak_percent: 20}]
  memtest:
    benchmark: memtest
    required: true
    matrix: {pattern: random}
    expect:
      bandwidth: [{min_peak_percent: 55}]
  # These have no floor, as other jobs on the node may be using the same host memory and switches.
  transfer:
    benchmark: transfer
    required: true
    matrix:
      test: [host_to_device_memcpy_ce, device_to_host_memcpy_ce]
  health:
    benchmark: health
    matrix:
      check: [ecc, xid, remaps, slowdown, memory_temperature, power_limit, inforom,
              link, pcie_replays, gpu_links, gpu_count, infiniband, sensors]
