"""Sampling and stopping rules. Nothing here knows what a GPU is."""
