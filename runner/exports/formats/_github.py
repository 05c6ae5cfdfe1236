"""What the two files of github-action-benchmark share: it takes one direction for each."""

import json

from runner.exports.series import figures
from runner.exports.text import printable
from runner.model import Better, Run
from runner.work import NOT_VERIFIED


def entries(run: Run, better: Better) -> str:
    found = []
    for name, result, metric in figures(run):
        if metric.better == better:
            entry = {
                "name": f"{name}: {printable(metric.name)}",
                "unit": printable(metric.unit),
                "value": metric.value,
                "extra": f"run {printable(run.id)}" + f"; {NOT_VERIFIED}" * result.is_unverified,
            }
            if metric.interval:
                entry["range"] = f"± {(metric.interval[1] - metric.interval[0]) / 2:#.3g}"
            found.append(entry)
    return json.dumps(found) + "\n"
