"""Builds git revisions, each in a worktree of its own outside the user's checkout."""

import fcntl
import hashlib
import math
import os
import shutil
import subprocess
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from runner.errors import UsageError
from runner.execute.launch import Invocation
from runner.execute.processes import Processes, tail_of
from runner.secrets import Redactor, variables_in

# Git sets these for its hooks. They would turn a worktree's commands on the user's checkout.
_LOCATORS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
_SHOWN_LINES = 10


class BuildFailed(UsageError):
    """The build command failed. The messages after the first are the end of its output."""


def git(folder: Path, *arguments: str | Path) -> str:
    """Runs git without the repository's hooks, and returns its output. Raises UsageError if it fails."""
    if not shutil.which("git"):
        raise UsageError("revisions need git, which is not installed")
    done = subprocess.run(
        ["git", "-c", f"core.hooksPath={os.devnull}", *arguments],
        cwd=folder,
        env={name: value for name, value in os.environ.items() if name not in _LOCATORS},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        check=False,
    )
    if done.returncode:
        raise UsageError(f"git {arguments[0]}: {' '.join((done.stderr or done.stdout).split())}")
    return done.stdout.removesuffix("\n")


def run_build(command: str, folder: Path, log: Path, subject: str) -> None:
    """Runs a shell command, and ends whatever it leaves running. Raises BuildFailed unless it succeeds."""
    log.write_bytes(b"")
    argv = ["env", *(f"--unset={name}" for name in _LOCATORS), "sh", "-c", command]
    with closing(Processes(Redactor.for_suites(variables_in([command]), ()).secrets)) as processes:
        processes.start(Invocation(argv, {"PWD": str(folder)}, folder, "sh"), log.absolute(), math.inf)
        ending = processes.wait()
    if ending and ending.problem:
        tail = (tail_of(log) or "").splitlines()[-_SHOWN_LINES:]
        raise BuildFailed(f"the build of {subject} {ending.problem}", *(f"  {line}" for line in tail))


@dataclass(frozen=True)
class Repository:
    root: Path

    @classmethod
    def here(cls) -> "Repository":
        """Returns the repository that the working directory is in."""
        try:
            return cls(Path(git(Path.cwd(), "rev-parse", "--show-toplevel")).resolve())
        except UsageError as error:
            where = f"revisions are looked for in the working directory, {Path.cwd()}"
            raise UsageError(f"{where}: {error.problems[0]}") from None

    def commit(self, revision: str) -> str:
        """Returns a revision's full hash."""
        try:
            return git(
                self.root, "rev-parse", "--verify", "--end-of-options", f"{revision.strip()}^{{commit}}"
            )
        except UsageError:
            is_shallow = git(self.root, "rev-parse", "--is-shallow-repository") == "true"
            hint = "; this clone is shallow, so try `git fetch --unshallow`" * is_shallow
            raise UsageError(f"{revision}: no such commit in {self.root}{hint}") from None

    def title(self, commit: str) -> str:
        """Returns a commit's short hash and subject."""
        return git(self.root, "show", "--no-patch", "--no-show-signature", "--format=%h %s", commit, "--")

    def worktrees(self) -> list[Path]:
        """Returns the worktrees that git has a record of, even if their folders are gone."""
        lines = git(self.root, "worktree", "list", "--porcelain").split("\n")
        return [Path(line.removeprefix("worktree ")) for line in lines if line.startswith("worktree ")]

    def add_worktree(self, path: Path, commit: str, *options: str) -> None:
        self.remove_worktree(path)
        git(self.root, "worktree", "add", "--force", "--detach", *options, path, commit)

    def remove_worktree(self, path: Path) -> None:
        shutil.rmtree(path, ignore_errors=True)  # git refuses to delete one that has submodules
        with suppress(UsageError):  # it was none
            git(self.root, "worktree", "remove", "--force", "--force", path)


@dataclass(frozen=True)
class Build:
    commit: str
    worktree: Path
    checkout: Path  # the user's

    def counterpart(self, folder: Path) -> Path:
        """Returns the worktree's copy of a folder of the checkout. Any other folder stays as it is."""
        real = folder.resolve()
        return (
            self.worktree / real.relative_to(self.checkout) if real.is_relative_to(self.checkout) else folder
        )


def builds_home() -> Path:
    """Returns the folder for worktrees. The temporary folder is often too small for a build, or noexec."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "runner", "builds").resolve()
    try:
        home.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise UsageError(f"{home}: {error.strerror}; set XDG_CACHE_HOME to a folder for builds") from error
    return home


@dataclass(frozen=True)
class Builder:
    """Builds commits under `folder`, each once. A later builder with that folder finds them built."""

    repository: Repository
    command: str | None
    folder: Path
    say: Callable[[str], None]

    def build(self, commit: str) -> Build:
        """Raises BuildFailed if the commit does not build."""
        worktree = self.folder / commit
        done = worktree.with_suffix(".built")
        if not (done.exists() and worktree.is_dir()):
            self.say(f"{'Building' if self.command else 'Checking out'} {self.repository.title(commit)}")
            self.repository.add_worktree(worktree, commit)
            if self.command:
                run_build(self.command, worktree, worktree.with_suffix(".log"), commit[:12])
            if git(worktree, "rev-parse", "HEAD") != commit:
                raise UsageError("--build checks out another commit; it must build the one that it is given")
            done.touch()
        return Build(commit, worktree, self.repository.root)

    def clear(self) -> None:
        """Removes the folder, and git's records of the worktrees in it."""
        for done in self.folder.glob("*.built"):  # first, so that a half-deleted build is never measured
            done.unlink()
        for worktree in self.repository.worktrees():
            if worktree.parent == self.folder:
                self.repository.remove_worktree(worktree)
        shutil.rmtree(self.folder, ignore_errors=True)


@contextmanager
def claimed(folder: Path) -> Iterator[bool]:
    """Makes a folder and locks it. Yields False if another process holds it."""
    folder.mkdir(exist_ok=True)
    lock = folder / "lock"
    with ExitStack() as stack:
        try:
            file = stack.enter_context(lock.open("w"))
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_ours = os.path.samestat(os.fstat(file.fileno()), lock.stat())  # its holder may have removed it
        except (BlockingIOError, FileNotFoundError):
            is_ours = False
        yield is_ours


@contextmanager
def scratch_builder(
    repository: Repository, command: str | None, say: Callable[[str], None]
) -> Iterator[Builder]:
    """Yields a builder whose worktrees are removed afterwards. It first removes those of killed processes."""
    home, prefix = builds_home(), f"ab-{hashlib.sha256(bytes(repository.root)).hexdigest()[:8]}-"
    for folder in home.glob(f"{prefix}*"):
        with claimed(folder) as is_abandoned:
            if is_abandoned:
                Builder(repository, None, folder, say).clear()
    while True:  # another process may take a new folder for an abandoned one
        builder = Builder(repository, command, home / f"{prefix}{uuid.uuid4().hex[:8]}", say)
        with claimed(builder.folder) as is_ours:
            if is_ours:
                try:
                    yield builder
                finally:
                    builder.clear()
                return
