"""Expands suites into cases."""
