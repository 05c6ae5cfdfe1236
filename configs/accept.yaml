# yaml-language-server: $schema=../schemas/config.schema.json
# Accepts a node: `runner run accept --device all`. See docs/accept.md.
# Floors are shares of each device's own peak, low enough for any healthy model. A family's file may raise them.
defaults: {timeout: 120}
suites:
  burn:
    benchmark: burn
    required: true
    min_time: 8
    matrix: {precision: f32}
    expect: &compute_floor
      gflops: [{min_peak_percent: 20}]
  # A type that the device or its library lacks is skipped.
  matrix_units:
    benchmark: burn
    min_time: 5
    matrix:
      precision: [f16, bf16, tf32]
    expect: *compute_floor
  doubles:
    benchmark: burn
    min_time: 3
    matrix: {precision: f64, size: 4096}
    expect: *compute_floor
  pulsed:
    benchmark: burn
    min_time: 4
    matrix: {precision: f16, pulse_seconds: 0.25}
  memtest:
    benchmark: memtest
    required: true
  bandwidth:
    benchmark: memory
    required: true
    matrix:
      test: [read, write, copy]
    expect:
      bandwidth: [{min_peak_percent: 55}]
  transfer:
    benchmark: transfer
    required: true
    matrix:
      test: [host_to_device_memcpy_ce, device_to_host_memcpy_ce]
    expect:
      bandwidth: [{min_peak_percent: 50}]
  health:
    benchmark: health
    matrix:
      check: [ecc, xid, remaps, slowdown, memory_temperature, power_limit, inforom,
              link, pcie_replays, gpu_links, gpu_count, infiniband, sensors]
