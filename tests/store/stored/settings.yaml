# format-1-settings holds what release 0.1.0 stored for `runner nightly settings.yaml --set defaults.timeout=60`.
defaults: {tolerance_percent: 99, min_time: 0.02, max_time: 0.03}
suites:
  held: {benchmark: dot, matrix: {n: 1000}}
  counted: {benchmark: dot, timing: fixed, iterations: 5, cold_iterations: 1, matrix: {n: 1000}}
  check: {command: [echo, OK], require: OK}
  figure: {command: [echo, "g\n1"], env: {MODE: fast}, metrics: {g: {better: higher}}}
