# yaml-language-server: $schema=../schemas/config.schema.json
description: The second level of the ROCm Validation Suite's own tests, on all of the node's GPUs.
suites:
  validation:
    tool: rvs
    timeout: 30m
    matrix: {level: 2}
