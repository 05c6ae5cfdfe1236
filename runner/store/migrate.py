"""Brings a run of an earlier format up to the present one, in memory. Stored files never change."""

from runner.model import Run


def upgraded(run: Run) -> Run:
    return run
