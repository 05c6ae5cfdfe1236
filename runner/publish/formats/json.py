"""The whole run, as schemas/results.schema.json describes it."""

import json

from runner.model import Run
from runner.store.records import run_document, to_data


def render(run: Run) -> str:
    return json.dumps(run_document(run), default=to_data) + "\n"
