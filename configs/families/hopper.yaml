# yaml-language-server: $schema=../../schemas/override.schema.json
# H100 and H200 run the cases as they are. The slowest needs 45 s under fixed timing, so a hang shows sooner.
rocblas:
  "*": {timeout: 180}
# A healthy card of any Hopper model is well above these floors.
accept:
  burn: &floor
    expect: {gflops: [{min_peak_percent: 35}]}
  matrix_units: *floor
  doubles: *floor
  bandwidth:
    expect: {bandwidth: [{min_peak_percent: 75}]}
