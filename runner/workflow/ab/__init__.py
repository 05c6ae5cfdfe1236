"""Compares two builds by measuring them in turns: `runner ab`, and `runner bisect` on top of it."""
