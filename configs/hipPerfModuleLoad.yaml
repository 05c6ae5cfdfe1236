# yaml-language-server: $schema=../schemas/config.schema.json
description: HIP's module load and lookup times. Run it from the folder that holds the Tensile library files.
suites:
  load:
    tool: hipPerfModuleLoad
    repeats: 5  # each figure is a single shot
