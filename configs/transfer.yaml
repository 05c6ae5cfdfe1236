# yaml-language-server: $schema=../schemas/config.schema.json
# Between host and device, under nvbandwidth's names: ce is the copy engine, sm a kernel.
defaults: {benchmark: transfer}
suites:
  pinned:
    matrix:
      test:
        - host_to_device_memcpy_ce
        - device_to_host_memcpy_ce
        - host_to_device_bidirectional_memcpy_ce
        - device_to_host_bidirectional_memcpy_ce
        - host_to_device_memcpy_sm
        - device_to_host_memcpy_sm
        - host_to_device_bidirectional_memcpy_sm
        - device_to_host_bidirectional_memcpy_sm
  pageable:
    matrix:
      test: [host_to_device_memcpy_ce, device_to_host_memcpy_ce]
      host_memory: pageable
  on_device:
    matrix: {test: device_local_copy}
  latency:
    matrix:
      test: [host_device_latency_sm, launch_latency]
