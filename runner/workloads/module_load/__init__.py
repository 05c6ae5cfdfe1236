"""The time to load code onto a device."""
