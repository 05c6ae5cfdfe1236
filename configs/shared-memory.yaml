# yaml-language-server: $schema=../schemas/config.schema.json
# ze_peak's shared-memory transfers, on CUDA's managed memory or OpenCL's SVM.
defaults: {benchmark: shared_memory}
suites:
  device:
    matrix:
      test: &tests [gpu_copy_to_shared, gpu_copy_from_shared, system_copy_to_shared, system_copy_from_shared]
  sub_devices:
    description: Skipped unless OpenCL can partition the device.
    matrix: {test: *tests, sub_devices: true}
