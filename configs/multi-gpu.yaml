# yaml-language-server: $schema=../schemas/config.schema.json
# Among all of a node's GPUs, under nvbandwidth's names: ce is the copy engine, sm a kernel.
defaults: {benchmark: node_transfer}
suites:
  host:
    matrix:
      test:
        - all_to_host_memcpy_ce
        - host_to_all_memcpy_ce
        - all_to_host_bidirectional_memcpy_ce
        - host_to_all_bidirectional_memcpy_ce
        - all_to_host_memcpy_sm
        - host_to_all_memcpy_sm
        - all_to_host_bidirectional_memcpy_sm
        - host_to_all_bidirectional_memcpy_sm
    overrides: &small
      cpu: {max_time: 0.1, matrix: {size_bytes: 16MiB}}
  peers:
    matrix:
      test:
        - device_to_device_memcpy_read_ce
        - device_to_device_memcpy_write_ce
        - device_to_device_bidirectional_memcpy_read_ce
        - device_to_device_bidirectional_memcpy_write_ce
        - device_to_device_memcpy_read_sm
        - device_to_device_memcpy_write_sm
        - device_to_device_bidirectional_memcpy_read_sm
        - device_to_device_bidirectional_memcpy_write_sm
    overrides: *small
  fan:
    matrix:
      test:
        - all_to_one_read_ce
        - all_to_one_write_ce
        - one_to_all_read_ce
        - one_to_all_write_ce
        - all_to_one_read_sm
        - all_to_one_write_sm
        - one_to_all_read_sm
        - one_to_all_write_sm
    overrides: *small
  latency:
    matrix: {test: device_to_device_latency_sm}
    overrides:
      cpu: {max_time: 0.1}
