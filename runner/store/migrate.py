"""Brings a run that release 0.1 stored up to date, in memory. Stored files never change."""

from dataclasses import replace

from runner.model import Params, Result, Run
from runner.model.facts import extended
from runner.model.settings import series_settings
from runner.spec import registry
from runner.store.plans import stored_settings


def upgraded(run: Run) -> Run:
    """Returns the run with the series that this release would give it, so that those series go on."""
    if "trial" in run.request or not run.folder:  # later releases always record this
        return run
    settings = stored_settings(run)
    results = tuple(
        _upgraded(each, settings.get((each.device, f"{each.config}/{each.suite}"))) for each in run.results
    )
    # `runner run` recorded `upload` only with that flag, and `runner nightly` always did.
    nightly = not run.is_night and run.request.get("check", False) and "upload" in run.request
    return replace(run, results=results, request={**run.request, "nightly": True} if nightly else run.request)


def _upgraded(result: Result, settings: Params | None) -> Result:
    if not settings or not result.method or not (workload := registry.find(result.workload)):
        return result
    if added := series_settings(workload.settings_type, settings, result.params, result.method):
        result = replace(result, method=extended(result.method, added))
    is_check = workload.kind == "command" and not settings.get("metrics")
    if is_check and (settings.get("require") or settings.get("fail_on")):  # its time is no longer judged
        result = replace(result, metrics=tuple(replace(metric, better="none") for metric in result.metrics))
    return result
