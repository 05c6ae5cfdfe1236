"""A declarative GPU benchmark runner. docs/api.md describes these names."""

__version__ = "0.1.0"
__all__ = [
    "Benchmarks", "Case", "Metric", "Result", "Run", "UsageError", "Verdict",
    "compare", "export", "load", "read", "report", "rows", "runs",
]  # fmt: skip


def __getattr__(name: str) -> object:
    """The API loads on first use, so that the command starts quickly. Type checkers read __init__.pyi."""
    if name not in __all__:
        raise AttributeError(f"module 'runner' has no attribute {name!r}")
    from importlib import import_module

    return getattr(import_module("runner.api"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
