"""Checks of a device's own counters and sensors."""
