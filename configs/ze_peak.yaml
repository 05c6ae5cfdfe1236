# yaml-language-server: $schema=../schemas/config.schema.json
description: Every group of Level Zero's ze_peak.
suites:
  peak:
    tool: ze_peak
    matrix:
      test: [global_bw, hp_compute, sp_compute, dp_compute, int_compute, transfer_bw, kernel_lat]
