# yaml-language-server: $schema=../schemas/config.schema.json
description: Collectives over all of the node's GPUs, through nccl-tests.
suites:
  collectives:
    tool: nccl-tests
    matrix:
      collective: [all_reduce, all_gather, reduce_scatter, broadcast, alltoall]
      min_bytes: 1MiB
      max_bytes: 1GiB
      step_factor: 4
