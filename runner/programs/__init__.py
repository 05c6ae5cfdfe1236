"""What the adapter of a native program is built from. Nothing here starts a process."""
