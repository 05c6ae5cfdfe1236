"""Reads a program's saved log as if a run had made it."""

import socket
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from runner import __version__
from runner.config.source import read_definition
from runner.errors import UsageError, suggest
from runner.model import Case, Device, Job, Run, timestamp
from runner.model.facts import EnvironmentFacts
from runner.plan.ids import format_value
from runner.programs.log import saved_blocks
from runner.programs.section import TOO_MANY, Section, findings_of
from runner.spec import registry
from runner.spec.registry import tool_of
from runner.spec.workload import NATIVE
from runner.store.folders import new_run_id

_UNKNOWN = Device("unknown", 0, "unknown", "an unknown device", ())


def _template(name: str) -> Case:
    """Returns a case that stands for the tool: a known one, or a user's definition."""
    if (known := registry.find(name)) and known.kind == "tool":
        return Case("", "parse", known.name, known.name, {})
    if not Path(name).is_file():
        names = (workload.name for workload in registry.workloads().values() if workload.kind == "tool")
        raise UsageError(f"{name}: no such tool, or file that defines one; {suggest(name, names)}")
    return Case("", "parse", Path(name).stem, "command", {}, read_definition(Path(name)))


def parse_log(tool: str, path: Path) -> Run:
    """Returns one result for each test in the log. The path `-` is standard input."""
    template, now = _template(tool), timestamp()
    try:
        cases = tool_of(template).for_saved_log(template)
    except ValueError as error:
        raise UsageError(f"{tool}: {error}") from error
    sections = list(tool_of(template).sections(saved_blocks(path), cases))
    if sections and sections[-1].problem == TOO_MANY:
        raise UsageError(f"{path}: {TOO_MANY}")
    groups: Iterable[list[Section]] = ([section] for section in sections)
    if not any(section.params for section in sections) and any(section.problem for section in sections):
        groups = [sections]  # a message of failure, wherever it came, is about the one test
    seen, results = Counter[str](), []
    for group in groups if sections else [[Section()]]:
        params = group[0].params
        pairs = ",".join(f"{key}={format_value(value)}" for key, value in sorted(params.items()))
        name = "/".join(filter(None, (template.config, template.suite, pairs)))
        seen[name] += 1
        case = replace(template, id=name + (f"#{seen[name]}" if seen[name] > 1 else ""), params=params)
        results.append(Job(case, NATIVE, _UNKNOWN).result(findings_of(group), now, 0))
    environment: EnvironmentFacts = {
        "runner": __version__,
        "configs": [template.config],
        "log": str(path),
        "devices": {_UNKNOWN.id: {"name": _UNKNOWN.name}},
    }
    return Run(new_run_id(), now, socket.gethostname(), environment, tuple(results), len(results), now)
