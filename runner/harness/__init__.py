"""What the built-in benchmarks share: timing, test patterns and queues. It runs in workers."""
