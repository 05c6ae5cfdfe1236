"""Known benchmark programs: one file for each, with its options and the reader of its output."""
