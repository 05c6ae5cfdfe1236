# yaml-language-server: $schema=../schemas/config.schema.json
description: The links between nodes, through nccl-tests or rccl-tests built with MPI. Needs `runner fleet run`.
suites:
  pairs:
    tool: nccl-tests
    nodes: 2
    # A healthy pair needs seconds, and each round waits this long for a hung one.
    timeout: 120
    matrix:
      # all_reduce is what training does. alltoall sends half of its data through the network.
      collective: [all_reduce, alltoall]
      gpus: all
      # One large size, as small messages measure latency and vary much more.
      min_bytes: 1GiB
