"""From a tool's command to a process: where the program is, where it runs, and what it sees."""

import os
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.devices import rocm
from runner.errors import UsageError
from runner.execute.environment import suite_variables
from runner.execute.launchers import is_launcher, starts_another
from runner.execute.srun import srun_for
from runner.model import Case, Device
from runner.model.settings import ProgramSettings, ToolSettings
from runner.programs.templates import render, render_words
from runner.programs.tool import Command, Tool
from runner.spec.registry import tool_of, variables_of


@dataclass(frozen=True)
class Invocation:
    argv: list[str]
    env: Mapping[str, str]  # over ours
    cwd: Path
    program: str  # the file that is measured: the executable, or the script that an interpreter is given
    stdin: str | None = None


class Finder:
    """Finds programs, and makes invocations of commands. Unless `strict`, a missing one is left as named."""

    def __init__(self, bin_dir: str | None, strict: bool = True) -> None:
        """Raises UsageError if a folder that was named is not there."""
        named = {"--bin-dir": bin_dir, rocm.BUILD_VARIABLE: os.environ.get(rocm.BUILD_VARIABLE)}
        self._named = {source: Path(path).expanduser().absolute() for source, path in named.items() if path}
        for source, folder in self._named.items():
            if strict and not folder.is_dir():
                raise UsageError(f"{source} {named[source]}: no such folder")
        self._rocm = found = rocm.installation(bin_dir)
        path, rocm_bin = list(map(Path, os.get_exec_path())), [found.root / "bin"] if found else []
        # A ROCm that the user chose comes before PATH, and one that was only found comes after it.
        searched = rocm_bin + path if found and found.source else path + rocm_bin
        self._everywhere = [*self._named.values(), *searched]
        self._strict = strict
        self._found: dict[tuple[tuple[str, ...], Path, str | None], str | None] = {}

    def binding(self, names: Sequence[str], case: Case) -> str | None:
        """Returns the flag or variable whose folder alone may hold the case's program, if there is one."""
        if not self._named or "/" in names[0] or starts_another(names[0]):
            return None
        if "--bin-dir" in self._named:
            return "--bin-dir"
        return rocm.BUILD_VARIABLE if rocm.is_program(names[0]) or tool_of(case).is_from_rocm(case) else None

    def find(self, names: Sequence[str], base: Path = Path(), binding: str | None = None) -> str | None:
        """Returns a program's path. A path starts at `base`; an earlier folder beats a better name."""
        key = tuple(names), base, binding
        if key not in self._found:
            if "/" in names[0]:
                paths = [base / Path(names[0]).expanduser()]
            else:
                folders = [self._named[binding]] if binding else self._everywhere
                paths = [folder / name for folder in folders for name in names]
            self._found[key] = next((str(p.absolute()) for p in paths if shutil.which(p.absolute())), None)
        return self._found[key]

    def program(self, names: Sequence[str], case: Case, binding: str | None = None) -> str:
        if found := self.find(names, case.directory, binding):
            return found
        if not self._strict:
            return names[0]
        path = case.directory / names[0]
        if " " in names[0]:
            hint = "a command is a list of arguments, such as [./bench, --n, 3], and no shell reads it"
        elif "/" in names[0]:
            hint = f"{path} is not executable" if path.exists() else f"there is no {path}"
        elif binding:
            hint = (
                f"it is not in {binding} ({self._named[binding]}); to run any other copy, give its full path"
            )
        elif path.is_file():
            hint = f"for the one beside the config, write ./{names[0]}"
        else:
            hint = f"it is not in --bin-dir, {rocm.BUILD_VARIABLE}, ROCM_PATH/bin or PATH"
            hint += f", or in {self._rocm}" if self._rocm and rocm.is_program(names[0]) else ""
        raise UsageError(f"{case.config}/{case.suite}: cannot run {' or '.join(names)}; {hint}")

    def names(self, command: Command, case: Case) -> Sequence[str]:
        own = case.settings.program if isinstance(case.settings, ToolSettings) else None
        return [render(own, tool_of(case).values(case))] if own else command.programs

    def invocation(self, command: Command, case: Case, env: Mapping[str, str] | None = None) -> Invocation:
        """Raises UsageError if the program, its launcher, its folder, its input or a secret is not there."""
        tool, settings, names = tool_of(case), case.settings_as(ProgramSettings), self.names(command, case)
        program = self.program(names, case, self.binding(names, case))
        own_launcher = render_words(settings.launcher, tool.values(case)) if settings.launcher else ()
        srun = srun_for([*own_launcher, *command.launcher, program, *command.arguments], settings.nodes)
        argv = []
        for launcher in filter(None, (srun, own_launcher, command.launcher)):
            argv += [self.program(launcher[:1], case), *launcher[1:]]
        cwd = self._directory(tool, case, Path(program))
        variables = suite_variables(case) if self._strict else variables_of(case)
        arguments = self._bound(command.arguments, case, cwd) if is_launcher(program) else command.arguments
        return Invocation(
            [*argv, program, *arguments],
            {**self._rocm_variables(program), **(env or {}), **variables, **command.env},
            cwd,
            self._measured(program, arguments, cwd),
            command.stdin,
        )

    def _bound(self, arguments: Sequence[str], case: Case, cwd: Path) -> Sequence[str]:
        """Returns a launcher's arguments, with the build's copy of the program that it starts.

        Raises UsageError if only the system has that program.
        """
        lacking = []
        for position, word in enumerate(arguments if self._named else ()):
            if is_launcher(word):
                continue
            binding = self.binding([word], case)
            if found := self.find([word], cwd, binding):
                return [*arguments[:position], found if binding else word, *arguments[position + 1 :]]
            if binding and shutil.which(word):  # or it is an option's value, as in --map-by node
                lacking.append((word, binding))
        for word, binding in lacking[:1]:
            self.program([word], case, binding)
        return arguments

    def _rocm_variables(self, program: str) -> dict[str, str]:
        """Returns the variables that keep one of the installation's programs on its own libraries."""
        is_own = self._rocm and Path(os.path.realpath(program)).is_relative_to(self._rocm.root)
        return self._rocm.variables() if self._rocm and is_own else {}

    def _measured(self, program: str, arguments: Sequence[str], cwd: Path) -> str:
        """Returns the program or, if it only starts another, the first argument that names a file."""
        for word in arguments if starts_another(program) else ():
            if os.path.isfile(cwd / word):  # noqa: PTH113 - unlike Path's, it takes a name of any length
                return str(cwd / word)
        return program

    def _directory(self, tool: Tool, case: Case, program: Path) -> Path:
        where = f"{case.config}/{case.suite}"
        folders = [case.directory, *((program.parent, Path.cwd()) if tool.inputs else ())]
        if cwd := case.settings_as(ProgramSettings).cwd:
            folders = [case.directory / Path(render(cwd, tool.values(case))).expanduser()]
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


def command_line(invocation: Invocation, case: Case) -> str:
    """Returns the command as a shell takes it. It names a working directory other than the config's."""
    place = ["-C", str(invocation.cwd)] if invocation.cwd != case.directory else []
    setting = [*place, *(f"{key}={value}" for key, value in invocation.env.items())]
    return shlex.join([*(["env", *setting] if setting else []), *invocation.argv])


def showing_only(devices: Sequence[Device], environ: Mapping[str, str]) -> dict[str, str]:
    """Returns the variables that hide every other GPU from a program."""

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
