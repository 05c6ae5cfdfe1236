"""Sends runs to servers, through an outbox on disk."""
