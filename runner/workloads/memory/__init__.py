"""The benchmarks of device memory: passes over chunks, STREAM, and the working-set sweep."""
