"""Runs jobs: in a supervised worker for each device."""
