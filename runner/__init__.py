"""A declarative GPU benchmark runner. docs/api.md describes these names."""

__version__ = "0.1.0"
__all__ = [
    "Benchmarks", "Case", "Metric", "Result", "Run", "Skip", "UsageError", "Verdict", "Work",
    "compare", "export", "load", "read", "report", "rows", "runs", "timeit",
]  # fmt: skip


def __getattr__(name: str) -> object:
    """Imports the API on first use, so that the command starts quickly. Type checkers read __init__.pyi."""
    if name not in __all__:
        raise AttributeError(f"module 'runner' has no attribute {name!r}")
    from importlib import import_module

    # A user's function needs only these two, and runs in a worker that has no use for the rest.
    return getattr(import_module("runner.work" if name in ("Skip", "Work") else "runner.api"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
