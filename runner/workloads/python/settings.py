"""The suite keys and parameters of a `python:` suite."""

from typing import Annotated

from runner.fields import Declared, Effect, choice, text
from runner.model import Case
from runner.model.settings import TimedSettings

_CACHE = choice("Reuse the operands, or rotate copies so that none stays cached.", "warm", "cold")


class PythonParams(Declared):
    """The parameters that runner reads. All others belong to the user's function."""

    cache: Annotated[str | None, _CACHE] = None


class PythonSettings(TimedSettings):
    python: Annotated[
        str,
        text("The function that sets a case up: file.py:function, or package.module:function.", minLength=1),
        Effect.SETUP,
    ] = ""
    cache: Annotated[str, _CACHE, Effect.MEASUREMENT] = "warm"


def cache_of(case: Case) -> str:
    """Returns "warm" or "cold", from the matrix or else from the suite."""
    return str(case.params.get("cache", case.settings_as(PythonSettings).cache))
