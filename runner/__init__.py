"""A declarative GPU benchmark runner."""

__version__ = "0.1.0"
