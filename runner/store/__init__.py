"""Keeps results on disk."""
