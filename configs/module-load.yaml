# yaml-language-server: $schema=../schemas/config.schema.json
# For a module of your own, put code_object and names in place of kernels.
suites:
  generated:
    benchmark: module_load
    matrix:
      kernels: 2000
      loading: [lazy, eager]
