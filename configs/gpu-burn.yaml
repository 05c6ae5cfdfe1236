# yaml-language-server: $schema=../schemas/config.schema.json
description: One minute of gpu-burn on the tensor cores.
suites:
  burn:
    tool: gpu-burn
    matrix: {precision: tf32}
