"""Holds many nodes' results as columns of numbers, because a fleet has too many to keep as records."""

import sys
from array import array
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from runner.model import Better, Params, Result, Run
from runner.spec import registry
from runner.store.series import as_text

_STATE_CLUES = (
    "pcie_width",
    "pcie_max_generation",
    "power_limit_w",
    "max_clock_mhz",
    "max_memory_clock_mhz",
    "vbios",
)


@dataclass
class Member:
    """A device of the fleet."""

    node: str
    id: str
    index: int
    model: str
    family: str
    is_gpu: bool
    driver: str | None
    bus_id: str | None
    facts: dict[str, Any]  # those that may explain a slow figure
    throttle_reasons: set[str] = field(default_factory=set)  # over all its cases


class MetricKey(NamedTuple):
    metric: str
    unit: str
    better: Better
    labels: tuple[tuple[str, str], ...]


@dataclass
class Column:
    members: "array[int]" = field(default_factory=lambda: array("I"))
    values: "array[float]" = field(default_factory=lambda: array("d"))
    widths: "array[float]" = field(default_factory=lambda: array("f"))  # of the 95% intervals, where known


@dataclass
class Group:
    """One case on one model."""

    config: str
    suite: str
    case: str
    params: Params
    whole_node: bool
    built_in: bool
    passed: "array[int]" = field(default_factory=lambda: array("I"))
    failed: list[tuple[int, str]] = field(default_factory=list)  # members, each with its reason
    skipped: list[tuple[int, str]] = field(default_factory=list)
    columns: dict[tuple[str, str], dict[MetricKey, Column]] = field(
        default_factory=dict
    )  # by back end, method

    @property
    def members(self) -> set[int]:
        """Returns the devices that have a result for the case, whatever its status."""
        return {*self.passed, *(number for number, _ in (*self.failed, *self.skipped))}


class Figures:
    def __init__(self) -> None:
        self.members: list[Member] = []
        self.groups: dict[tuple[str, str, int], Group] = {}
        self.statuses: dict[str, Counter[str]] = {}  # by node
        self.sources: dict[str, list[str]] = {}  # by node
        self._numbers: dict[tuple[str, str], int] = {}
        self._method: tuple[Params, str] = {}, as_text({})  # cached, as a suite's cases share one

    def add(self, source: str, run: Run) -> None:
        node, devices = run.machine_name, run.environment["devices"]
        numbers = {key: self._number(node, key, facts) for key, facts in devices.items()}
        statuses = self.statuses.setdefault(node, Counter())
        self.sources.setdefault(node, []).append(source)
        for result in run.results:
            number, status, details = numbers[result.device], result.status, result.details
            member, whole_node = self.members[number], details.get("scope") == "node"
            # Whole-node cases compare only at equal GPU counts, as the GPUs share the node's links.
            key = member.model, result.id, len(devices) if whole_node else 0
            if (group := self.groups.get(key)) is None:
                workload = registry.workloads().get(result.workload)
                built_in = workload is not None and workload.kind == "benchmark"
                about = result.config, result.suite, result.id, result.params
                group = self.groups[key] = Group(*about, whole_node, built_in)
            statuses[status] += 1
            if status == "passed":
                self._add_passed(group, number, result)
                member.throttle_reasons.update(details.get("telemetry", {}).get("throttle_reasons", ()))
            else:
                not_passed = group.skipped if status == "skipped" else group.failed
                not_passed.append((number, sys.intern(result.reason or status)))

    def absorb(self, other: "Figures") -> None:
        """Adds the figures of other nodes, which another process gathered."""
        shift = len(self.members).__add__
        self.members += other.members
        self.statuses |= other.statuses
        self.sources |= other.sources
        for key, theirs in other.groups.items():
            if (group := self.groups.get(key)) is None:
                group = self.groups[key] = replace(
                    theirs, passed=array("I"), failed=[], skipped=[], columns={}
                )
            group.passed.extend(map(shift, theirs.passed))
            group.failed += ((shift(number), reason) for number, reason in theirs.failed)
            group.skipped += ((shift(number), reason) for number, reason in theirs.skipped)
            for way, columns in theirs.columns.items():
                for measure, more in columns.items():
                    column = group.columns.setdefault(way, {}).setdefault(measure, Column())
                    column.members.extend(map(shift, more.members))
                    column.values += more.values
                    column.widths += more.widths

    def _add_passed(self, group: Group, number: int, result: Result) -> None:
        group.passed.append(number)
        if result.method != self._method[0]:
            self._method = result.method, as_text(result.method)
        if not (judged := [metric for metric in result.metrics if metric.better != "none"]):
            return
        columns: dict[Any, Column] = group.columns.setdefault((result.backend, self._method[1]), {})
        for metric in judged:
            labels = tuple(sorted(metric.labels.items())) if metric.labels else ()
            key = metric.name, metric.unit, metric.better, labels
            if (column := columns.get(key)) is None:
                column = columns[MetricKey(*key)] = Column()
            column.values.append(metric.value)
            column.members.append(number)
            if interval := metric.interval:
                column.widths.append(interval[1] - interval[0])

    def _number(self, node: str, device_id: str, facts: Mapping[str, Any]) -> int:
        if (node, device_id) not in self._numbers:
            state = facts.get("state", {})
            member = Member(
                node=node,
                id=device_id,
                index=facts["index"],
                model=facts["name"],
                family=facts["families"][-1],
                is_gpu=facts["vendor"] != "cpu",
                driver=facts.get("driver"),
                bus_id=facts.get("bus_id"),
                facts={key: state[key] for key in _STATE_CLUES if key in state} | facts.get("libraries", {}),
            )
            self._numbers[node, device_id] = len(self.members)
            self.members.append(member)
        return self._numbers[node, device_id]
