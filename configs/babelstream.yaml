# yaml-language-server: $schema=../schemas/config.schema.json
description: BabelStream's five kernels, on arrays of 1 GiB.
suites:
  stream:
    tool: babelstream
    matrix: {elements: 134217728}
    overrides:
      cpu: {matrix: {elements: 33554432}}
