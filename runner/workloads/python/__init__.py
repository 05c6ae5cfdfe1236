"""Times and verifies users' own Python functions."""
