"""Finds the BLAS builds that Debian installs side by side."""

from pathlib import Path

from support import missing


def debian_library(name):
    return next(Path("/usr/lib").glob(f"*-linux-gnu/{name}"), None) or missing(f"needs the library {name}")
