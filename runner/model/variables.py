"""Variables that a flag adds to the environment of a case's process."""

import json
from collections.abc import Mapping
from dataclasses import replace

from runner.model.cases import Case

# Tells a worker which BLAS to load. As one of a case's variables, it is stored and checked by a resume.
BLAS_LIBRARY = "RUNNER_BLAS_LIBRARY"


def with_variables(case: Case, variables: Mapping[str, str]) -> Case:
    """Returns the case with more variables in its `env`. Their values are not read as templates."""
    if not variables:
        return case
    literal = {
        name: f"{{{{ {json.dumps(value, ensure_ascii=False)} }}}}" if "{" in value else value
        for name, value in variables.items()
    }
    return replace(case, settings=replace(case.settings, env={**(case.settings.env or {}), **literal}))
