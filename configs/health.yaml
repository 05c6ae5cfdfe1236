# yaml-language-server: $schema=../schemas/config.schema.json
# Is this node fit for work? Every result is verified, and the last suite reads what the load brought out.
defaults: {timeout: 60}
suites:
  compute:
    benchmark: gemm
    matrix: {size: 4096, precision: [f32, f16]}
  memory:
    benchmark: memory
    matrix:
      test: [read, write, copy]
  transfer:
    benchmark: transfer
    matrix:
      test: [host_to_device_memcpy_ce, device_to_host_memcpy_ce]
  sensors:
    benchmark: health
    matrix:
      check: [ecc, xid, remaps, slowdown, memory_temperature, power_limit, inforom,
              link, pcie_replays, gpu_links, gpu_count, infiniband]
