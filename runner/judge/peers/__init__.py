"""Compares each device with like devices: those of its model that ran the same case the same way."""
