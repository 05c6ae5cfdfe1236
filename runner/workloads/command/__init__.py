"""A user's own program, read as CSV, JSON or by regular expressions."""
