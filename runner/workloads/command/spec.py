"""Declares the `command` workload."""

from runner.spec.workload import NATIVE, NoParams, Workload
from runner.workloads.command.settings import CommandSettings
from runner.workloads.command.tool import UserCommand

_TOOL = UserCommand()
WORKLOADS = [
    Workload(
        "command",
        "command",
        NoParams,
        CommandSettings,
        (NATIVE,),
        other_params={"type": ["string", "number", "boolean"]},
        check=_TOOL.check,
        tool=_TOOL,
    )
]
