# Made the runs in format-1/. The program's figures are synthetic; dot's were measured on a CPU.
suites:
  mine:
    command: [sh, -c, 'echo gflops; cat "$FIGURES/$0"', "{{ n }}"]
    matrix: {n: [a, b]}
    parse: csv
    metrics:
      gflops: {unit: GFLOP/s, better: higher}
  dot:
    benchmark: dot
    tolerance_percent: 99
    max_time: 0.05
    matrix: {n: 1000, precision: s}
  later:
    benchmark: dot
    skip: not needed yet
    matrix: {n: 1}
