"""Reads configs and their overrides into suites."""
