"""Each module in this folder declares its programs in `WORKLOADS`."""

from runner.spec.registry import scan

WORKLOADS = list(scan("runner.workloads.tools"))
