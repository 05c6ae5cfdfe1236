"""Refuses to resume a run whose later figures would not belong with its earlier ones."""

import hashlib
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from runner.errors import UsageError, first_few
from runner.execute.environment import SECRETS
from runner.model import Job, Result, Run, Software
from runner.model.facts import EnvironmentFacts
from runner.model.settings import resume_settings
from runner.secrets import Redactor, secrets_in
from runner.spec import registry
from runner.store.plans import PlannedSuite, read_resolved_config, resolved_config

_SOFTWARE_FACTS = {"path": "path", "sha256": "content", "version": "version"}
# Variables that only say where results go, or how they get there.
_DELIVERY = re.compile(r"RUNNER_(?!BLAS_)\w+|\w+_PROXY|\w+_CA_BUNDLE", re.IGNORECASE)


def _refusal(folder: Path | None, change: str) -> UsageError:
    return UsageError(f"{folder}: cannot resume, as {change}; its figures would not belong together")


def _measured(suite: PlannedSuite | None, redact: Redactor) -> dict[str, object]:
    """Returns the parts of a suite's plan that must not change, by name."""
    if not suite or not (workload := registry.find(suite["workload"])):
        return {}
    settings = redact(resume_settings(workload.settings_type, suite["settings"]))
    return {"workload": workload.name, "cases": suite["cases"], **settings}


def check_same_jobs(folder: Path, jobs: Sequence[Job], redact: Redactor) -> None:
    before, now = read_resolved_config(folder), resolved_config(jobs)
    if before.keys() != now.keys():
        raise _refusal(folder, f"it ran on {', '.join(before)}, not {', '.join(now)}")
    for device in now:
        for name in {**before[device], **now[device]}:
            suites = before[device].get(name), now[device].get(name)
            old, new = (_measured(suite, redact) for suite in suites)
            changed = [key for key in {**old, **new} if old.get(key) != new.get(key)]
            if (
                suites[0]
                and suites[1]
                and suites[0].get("node_gpus") not in (None, suites[1].get("node_gpus"))
            ):
                changed.append("GPUs")
            if changed:
                raise _refusal(folder, f"suite {name} has changed its {first_few(changed)}")


def check_same_environment(stored: Run, environment: EnvironmentFacts) -> None:
    def facts(of: EnvironmentFacts, device_id: str) -> dict[str, object]:
        device = of["devices"].get(device_id, {})
        own = {"device's name": device.get("name"), "driver": device.get("driver")}
        return {**device.get("libraries", {}), **own, "ROCm version": of.get("host", {}).get("rocm")}

    for device_id in environment["devices"]:
        before = facts(stored.environment, device_id)
        for fact, now in facts(environment, device_id).items():
            if before.get(fact) != now:
                raise _refusal(stored.folder, f"the {fact} changed from {before.get(fact)} to {now}")


def check_same_software(folder: Path | None, earlier: Result, now: Software | None) -> None:
    """Compares what ran for an earlier result with what runs now, as far as both are known."""
    for key, fact in _SOFTWARE_FACTS.items():
        old, new = getattr(earlier.software, key, None), getattr(now, key, None)
        if old and new and old != new:
            what = f"{earlier.config}/{earlier.suite}'s program or library"
            raise _refusal(folder, f"the {fact} of {what} changed from {old:.200} to {new:.200}")


def digests(names: Iterable[str]) -> dict[str, str]:
    """Returns a digest of each of these environment variables. Secrets may change, and are left out."""
    variables = ((name, os.environ.get(name, "")) for name in names if name not in SECRETS)
    return {
        name: hashlib.sha256(os.fsencode(value)).hexdigest()[:8]
        for name, value in variables
        if not secrets_in({name: value})
    }


def check_no_new_variables(stored: Run, given: Iterable[str], secrets: Collection[str]) -> None:
    """Refuses variables that an --env-file sets now, and did not set when the run began."""
    if "trial" not in stored.request:  # release 0.1 did not record them
        return
    known = {*stored.request.get("variables", {}), *secrets}
    if added := [name for name in given if name not in known and not _DELIVERY.fullmatch(name)]:
        raise _refusal(stored.folder, f"no --env-file set {first_few(added)} when it began")


def check_same_request(stored: Run, machine: str | None, labels: Mapping[str, str]) -> None:
    if machine not in (None, stored.machine):
        raise _refusal(stored.folder, f"it ran as machine {stored.machine_name}, not {machine}")
    for key, value in labels.items():
        if stored.labels.get(key) != value:
            raise _refusal(
                stored.folder, f"its label {key} is {stored.labels.get(key, 'unset')}, not {value}"
            )
    variables = stored.request.get("variables", {})
    if changed := [name for name, digest in digests(variables).items() if digest != variables[name]]:
        raise _refusal(stored.folder, f"its --env-file gave another value to {first_few(changed)}")
