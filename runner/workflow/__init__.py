"""Composes the stages. The command line and every other interface call these."""
