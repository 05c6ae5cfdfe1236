"""One folder for each workload. `spec.registry` finds them by their `spec.py`."""
