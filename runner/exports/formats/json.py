"""The whole run, as schemas/results.schema.json describes it."""

import json

from runner.exports.digest import peer_assessment
from runner.model import Run
from runner.store.records import run_document, to_data


def render(run: Run) -> str:
    document = run_document(run)
    if assessment := peer_assessment(run):
        from runner.exports import peers

        document["peers"] = peers.document(assessment)
    if any("relative_to" in result.details for result in run.results):
        from runner.exports import variants

        document["speedups"] = variants.document(run)
    return json.dumps(document, default=to_data) + "\n"
