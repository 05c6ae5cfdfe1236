# yaml-language-server: $schema=../schemas/config.schema.json
# How large a copy must be to fill the link.
defaults: {benchmark: transfer}
suites:
  pinned:
    matrix:
      test: [host_to_device_memcpy_ce, device_to_host_memcpy_ce, host_to_device_memcpy_sm, device_to_host_memcpy_sm]
      size_bytes: &sizes {from: 4KiB, to: 1GiB, factor: 4}
  pageable:
    matrix:
      test: [host_to_device_memcpy_ce, device_to_host_memcpy_ce]
      host_memory: pageable
      size_bytes: *sizes
  on_device:
    matrix: {test: device_local_copy, size_bytes: *sizes}
