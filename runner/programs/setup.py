"""The suite keys for commands that run before and after each start of a program."""

from collections.abc import Sequence
from typing import Annotated

from runner.fields import WORD, Effect, listed, text
from runner.model import Params
from runner.model.settings import ProgramSettings
from runner.programs.patterns import pattern_of
from runner.programs.templates import render_words


class SetupSettings(ProgramSettings):
    setup: Annotated[
        Sequence[str],
        listed("A command to run before each start. What it leaves running is ended afterwards.", WORD),
        Effect.SETUP,
    ] = ()
    setup_ready: Annotated[
        str | None,
        text("A regular expression. The program starts once setup prints a line that matches.", minLength=1),
        Effect.SETUP,
    ] = None
    teardown: Annotated[
        Sequence[str], listed("A command to run after each start, however that ended.", WORD), Effect.SETUP
    ] = ()

    def check_setup(self, values: Params) -> None:
        """Raises ValueError, with a message for users."""
        for key, words in (("setup", self.setup), ("teardown", self.teardown)):
            if words and render_words(words, values)[:1] == [""]:
                raise ValueError(f"{key} names no program")
        if self.setup_ready and not self.setup:
            raise ValueError("setup_ready has no effect without setup")
        if self.setup_ready:
            pattern_of(self.setup_ready)
