"""Turns results into what people and other programs read."""
