"""The declaration of a workload: a built-in benchmark, a native program or a user's function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from runner.fields import IN_EVERY_ID, Declaration, Declared, Schema, declarations
from runner.model import Case
from runner.model.settings import Scope, Settings, ToolSettings
from runner.programs.tool import Tool

NATIVE = "native"
KERNEL_BACKENDS = ("cupy", "opencl")


class NoParams(Declared):
    pass


@dataclass(frozen=True)
class UserCode:
    """How a workload runs users' code in a worker. Each field names a function as "module:name"."""

    identify: str  # (Case) -> Software, which must not run the code
    load: str  # (Case) -> None, which runs in the worker before the case's time-out starts


@dataclass(frozen=True)
class Monitoring:
    """How a workload watches a device for a whole run, from a process of its own. Fields name functions."""

    start: str  # (Device) -> None, before the run's first case
    judge: str  # (Job, whether any case has loaded the device) -> Findings, or None to run `implementation`


@dataclass(frozen=True)
class Workload:
    name: str
    kind: Literal["benchmark", "tool", "command", "python"]  # the suite key that selects it
    params_type: type  # a dataclass, declared as `runner.fields` describes
    settings_type: type[Settings]
    backends: tuple[str, ...]  # those that can run it, best first
    # The fields of `params_type` that this workload takes, if not all.
    param_names: tuple[str, ...] | None = None
    # What undeclared parameters may hold; None refuses them.
    other_params: Schema | None = None
    # Raises ValueError, with a message for users, for a case that makes no sense.
    check: Callable[[Case], object] | None = None
    scope: Scope = "device"
    tool: Tool | None = None  # runs it on the native back end
    # These name code as "module:name", so that only the process that needs it imports it.
    implementation: str = ""  # a function (Case, Bench) -> Findings, which runs in a worker
    library: str = ""  # a function (Backend) -> `harness.software.LoadedLibrary | None`, for what it measures
    analysis: str = ""  # a subclass of `exports.analysis.Analysis`
    user_code: UserCode | None = None
    monitoring: Monitoring | None = None  # makes its cases health checks, which give a verdict on the node

    @cached_property
    def _declared(self) -> Mapping[str, Declaration]:
        declared = declarations(self.params_type)
        return {name: declared[name] for name in self.param_names or declared}

    @cached_property
    def defaults(self) -> Mapping[str, Any]:
        """The default values that every case carries, in its id too."""
        return {name: each.default for name, each in self._declared.items() if IN_EVERY_ID in each.marks}

    @cached_property
    def implied(self) -> Mapping[str, Any]:
        """The other default values, which hold where a case does not spell a parameter out."""
        defaults = (
            (name, each.default) for name, each in self._declared.items() if name not in self.defaults
        )
        return {name: value for name, value in defaults if value is not None}

    @cached_property
    def params(self) -> Mapping[str, Schema]:
        return {
            name: {**each.schema, "default": each.default} if name in self.implied else each.schema
            for name, each in self._declared.items()
        }

    @cached_property
    def settings(self) -> Mapping[str, Schema]:
        return {name: each.schema for name, each in declarations(self.settings_type).items()}


def known_tool(name: str, tool: Tool, settings: type[ToolSettings] = ToolSettings, **more: Any) -> Workload:
    """Declares a program that configs name with `tool:`."""
    return Workload(name, "tool", tool.params_type, settings, (NATIVE,), check=tool.check, tool=tool, **more)
