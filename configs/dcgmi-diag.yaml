# yaml-language-server: $schema=../schemas/config.schema.json
description: DCGM's medium diagnostic, on all of the node's GPUs.
suites:
  medium:
    tool: dcgmi-diag
    timeout: 30m
    matrix: {run: 2}
