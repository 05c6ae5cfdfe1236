"""How a workload declares its parameters and settings, and how workloads are found."""
