# yaml-language-server: $schema=../../schemas/override.schema.json
# H100 and H200 run the cases as they are. The slowest needs 45 s under fixed timing, so a hang shows sooner.
rocblas:
  "*": {timeout: 180}
