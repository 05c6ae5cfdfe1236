"""The verdict on a node, which ends a run that has health checks."""

from runner.exports.series import device_labels
from runner.model import Result, Run
from runner.spec import registry


def _is_health_check(result: Result) -> bool:
    workload = registry.find(result.workload)
    return bool(workload and workload.monitoring)


def fitness_lines(run: Run) -> list[str]:
    """Returns a line for each fault, and then one verdict. A run without health checks has neither."""
    if not (checks := [result for result in run.results if _is_health_check(result)]):
        return []
    faults, node = _fault_lines(run), run.machine_name
    made = [check for check in checks if check.status != "skipped"]
    if faults:
        verdict = f"{node} FAILED, with {len(faults)} fault(s)"
    elif run.finished is None:
        verdict = f"{node} was not fully checked: the run is unfinished"
    elif not made:
        verdict = f"{node} was not checked: every health check was skipped"
    else:
        verdict = (
            f"{node} PASSED, with {len(made)} of {len(checks)} health checks made{_omissions(run, checks)}"
        )
    return [*faults, f"Verdict: {verdict}"]


def _fault_lines(run: Run) -> list[str]:
    """A fault that several devices share, such as one of the node's network, is one line."""
    labels = device_labels(run)
    devices: dict[tuple[str, str | None], list[str]] = {}
    for result in run.results:
        if result.is_failure:
            devices.setdefault((result.id, result.reason), []).append(
                labels.get(result.device, result.device)
            )
    return [
        f"Fault: {case}{' on ' + ', '.join(where) if len(labels) > 1 else ''}: {reason}"
        for (case, reason), where in devices.items()
    ]


def _omissions(run: Run, checks: list[Result]) -> str:
    tested, present = (
        len({check.device for check in checks}),
        max(c.details.get("node_gpus", 0) for c in checks),
    )
    text = f". Only {tested} of its {present} GPUs were tested; pass --device all" if tested < present else ""
    return text + (". Only the cases that --filter chose were run" if run.request.get("filters") else "")
