"""Gives each figure a name that is stable from run to run, for Bencher and similar trackers."""

import hashlib
from collections import Counter
from collections.abc import Iterator

from runner.exports.text import printable
from runner.model import Metric, Result, Run


def device_labels(run: Run) -> dict[str, str]:
    """Names each device by its model, which is stable across CI hosts. Like devices add an index or id."""
    facts = run.environment.get("devices", {})
    devices = dict.fromkeys(result.device for result in run.results)
    labels = {device: run.device_name(device) for device in devices}
    for suffix in (lambda device: f"#{facts.get(device, {}).get('index', 0)}", str):
        counts = Counter(labels.values())
        for device in (device for device in devices if counts[labels[device]] > 1):
            labels[device] = f"{run.device_name(device)} {suffix(device)}"
    return labels


def figures(run: Run) -> Iterator[tuple[str, Result, Metric]]:
    """Yields each metric of the passed cases, with a name made of its case, labels, device and back end."""
    devices = device_labels(run)
    for result in (result for result in run.results if result.status == "passed"):
        for metric in result.metrics:
            labels = "".join(f" {key}={value}" for key, value in sorted(metric.labels.items()))
            name = f"{result.id}{labels} on {devices[result.device]} ({result.backend})"
            yield printable(name), result, metric


def shortened(name: str, limit_bytes: int) -> str:
    """Shortens a long name, ending it with a hash so that different names stay different."""
    data = name.encode()
    if len(data) <= limit_bytes:
        return name
    digest = hashlib.sha256(data).hexdigest()[:12]
    return f"{data[: limit_bytes - len(digest) - 1].decode(errors='ignore')}~{digest}"
