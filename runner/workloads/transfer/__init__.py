"""Copies between the host and a device, and among devices."""
