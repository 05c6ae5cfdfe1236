# yaml-language-server: $schema=../schemas/config.schema.json
description: Every test that the installed nvbandwidth lists. Those that the machine cannot run are skipped.
suites:
  links:
    tool: nvbandwidth
    matrix: {testcase: "*"}
