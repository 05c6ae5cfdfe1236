"""Judges side B against side A, from measurements that were made in pairs."""
