"""Judges side B against side A, from measurements that were made in pairs."""

SIDE_A = "side A"  # what `Check.against` holds for a paired comparison
