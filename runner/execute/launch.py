"""From a tool's command to a process: where the program is, where it runs, and what it sees."""

import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.errors import UsageError
from runner.model import Case, Device
from runner.programs.templates import render, render_words
from runner.programs.tool import Command, Tool


@dataclass(frozen=True)
class Invocation:
    argv: list[str]
    env: Mapping[str, str]  # over ours
    cwd: Path
    stdin: str | None = None
    notes: tuple[str, ...] = ()


class Finder:
    """Finds programs, and makes launches of commands. Unless `strict`, a missing one is left as named."""

    def __init__(self, bin_dir: str | None, strict: bool = True) -> None:
        rocm = os.environ.get("ROCM_PATH")
        given = [folder for folder in (bin_dir, os.environ.get("THEROCK_BIN_DIR")) if folder]
        self._given = [str(Path(folder).expanduser().absolute()) for folder in given]
        self._folders = [*self._given, *([f"{rocm}/bin"] if rocm else []), *os.get_exec_path()]
        self._strict = strict
        self._found: dict[tuple[tuple[str, ...], Path], str | None] = {}

    def find(self, names: Sequence[str], base: Path = Path()) -> str | None:
        """A name with a slash is a path from `base`. Otherwise an earlier folder beats a better name."""
        key = tuple(names), base
        if key not in self._found:
            if "/" in names[0]:
                paths = [base / Path(names[0]).expanduser()]
            else:
                paths = [Path(folder, name) for folder in self._folders for name in names]
            self._found[key] = next((str(p.absolute()) for p in paths if shutil.which(p.absolute())), None)
        return self._found[key]

    def _program(self, names: Sequence[str], case: Case) -> str:
        if found := self.find(names, case.directory):
            return found
        if not self._strict:
            return names[0]
        path = case.directory / names[0]
        if " " in names[0]:
            hint = "a command is a list of arguments, such as [./bench, --n, 3], and no shell reads it"
        elif "/" in names[0]:
            hint = f"{path} is not executable" if path.exists() else f"there is no {path}"
        elif path.is_file():
            hint = f"for the one beside the config, write ./{names[0]}"
        else:
            hint = "it is not in --bin-dir, THEROCK_BIN_DIR, ROCM_PATH/bin or PATH"
        raise UsageError(f"{case.config}/{case.suite}: cannot run {' or '.join(names)}; {hint}")

    def names(self, command: Command, case: Case) -> Sequence[str]:
        own = case.settings.get("program") if case.workload != "command" else None
        return [render(own, case.params)] if own else command.programs

    def launch(
        self, tool: Tool, command: Command, case: Case, env: Mapping[str, str] | None = None
    ) -> Invocation:
        """Raises UsageError if the program, its launcher, its folder or its input is not there."""
        settings, params = case.settings, case.params
        program = self._program(self.names(command, case), case)
        argv = []
        for launcher in filter(None, (render_words(settings.get("launcher", ()), params), command.launcher)):
            argv += [self._program(launcher[:1], case), *launcher[1:]]
        own = {
            key: render(value, params) for key, value in settings.get("env", {}).items() if value is not None
        }
        notes = []
        searched = self._given and case.workload != "command" and "program" not in settings
        if searched and str(Path(program).parent) not in self._given:
            notes.append(f"ran {program}, as {self._given[0]} has none")
        cwd = self._directory(tool, case, Path(program))
        environment = {**(env or {}), **own, **command.env}
        return Invocation([*argv, program, *command.arguments], environment, cwd, command.stdin, tuple(notes))

    def _directory(self, tool: Tool, case: Case, program: Path) -> Path:
        where = f"{case.config}/{case.suite}"
        folders = [case.directory, *((program.parent, Path.cwd()) if tool.inputs else ())]
        if "cwd" in case.settings:
            folders = [case.directory / Path(render(case.settings["cwd"], case.params)).expanduser()]
            if self._strict and not folders[0].is_dir():
                raise UsageError(f"{where}: cwd {folders[0]} is not a folder")
        lacking = {
            folder: [name for name in tool.inputs if not (folder / name).is_file()] for folder in folders
        }
        best = min(folders, key=lambda folder: len(lacking[folder]))
        if self._strict and tool.needs_inputs:
            empty = [
                name
                for name in tool.filled_inputs
                if name in lacking[best] or not (best / name).stat().st_size
            ]
            if wanting := dict.fromkeys(lacking[best] + empty):
                raise UsageError(
                    f"{where}: {program.name} needs {', '.join(wanting)}, missing or empty in {best}; "
                    "set cwd to the folder that has its input files"
                )
        return best


def command_line(launch: Invocation, case: Case) -> str:
    """For a shell. The working directory is named only if it is not the config's."""
    place = ["-C", str(launch.cwd)] if launch.cwd != case.directory else []
    setting = [*place, *(f"{key}={value}" for key, value in launch.env.items())]
    return shlex.join([*(["env", *setting] if setting else []), *launch.argv])


def showing_only(devices: Sequence[Device], environ: Mapping[str, str]) -> dict[str, str]:
    """The variables that hide every other GPU from a program."""

    def narrowed(positions: list[str], *names: str) -> list[str]:
        listed = next((environ[name].split(",") for name in names if name in environ), None)
        return [listed[int(each)].strip() if listed and each.isdecimal() else each for each in positions]

    vendor, indices = devices[0].vendor, [str(device.index) for device in devices]
    if vendor == "nvidia":
        return {"CUDA_VISIBLE_DEVICES": ",".join(device.id for device in devices)}
    if vendor == "amd":  # HIP's list picks from what ROCr's has left
        hip = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
        chosen = ",".join(narrowed(narrowed(indices, *hip), "ROCR_VISIBLE_DEVICES"))
        return {"ROCR_VISIBLE_DEVICES": chosen, **dict.fromkeys(hip, ",".join(map(str, range(len(devices)))))}
    if vendor == "intel":
        mask = ",".join(narrowed(indices, "ZE_AFFINITY_MASK"))
        # Our numbers count cards. By default Level Zero's count tiles.
        return {"ZE_AFFINITY_MASK": mask, "ZE_FLAT_DEVICE_HIERARCHY": "COMPOSITE"}
    return {}
