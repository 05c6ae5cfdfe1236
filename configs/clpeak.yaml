# yaml-language-server: $schema=../schemas/config.schema.json
description: clpeak 1.x. For 2.x, add --set suites.peak.matrix.version=2.
suites:
  peak:
    tool: clpeak
    matrix:
      test: [global_bandwidth, compute_sp, compute_dp, compute_integer, transfer_bandwidth, kernel_latency]
