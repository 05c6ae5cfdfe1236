"""Baselines, verdicts and limits."""
