"""Bindings of the BLAS libraries, which `library_for` chooses between."""
