"""BLAS: the built-in benchmarks, the libraries that they call, and the vendors' bench programs."""
