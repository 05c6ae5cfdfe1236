"""A fleet run on disk, in RESULTS/fleets/ID:

fleet.json            what was asked for
.slurm/journal.jsonl  each change of a job's state; its writer is the fleet's only watcher
nodes/NODE/           the node's runs and job logs, and `done` once a run is whole
groups/NAME/          the same for nodes that ran a program together
assessment.json       the last verdict
"""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec

from runner.errors import UsageError, suggest
from runner.fleet.slurm_options import SlurmOptions
from runner.judge.peers.records import Kind, Problem
from runner.store.folders import new_run_id
from runner.store.journal import Journal, records
from runner.store.records import FORMAT_VERSION, check_version

T = TypeVar("T")

DONE = "done"
_REQUEST = "fleet.json"
_LEDGER = ".slurm"  # hidden, so that a search for runs does not find its journal
_FLEETS = "fleets"
_TAIL_BYTES = 2000


@dataclass(frozen=True, slots=True)
class Attempt:
    """The state of the job of one node, or of a group of nodes."""

    node: str  # a group's first
    state: Literal["waiting", "queued", "ended"] = "waiting"
    job: str | None = None
    submitted: float = 0  # seconds since the epoch
    gpus: int = 0  # that the job asked for
    kind: Kind | None = None  # of what went wrong
    reason: str | None = None
    # These are set for a group only.
    partners: tuple[str, ...] = ()
    number: int = 0  # counts the fleet's groups
    round: int = 0
    obstacles: tuple[Problem, ...] = ()  # the nodes that kept it from running

    @property
    def nodes(self) -> tuple[str, ...]:
        return self.node, *self.partners

    @property
    def name(self) -> str:
        """The name of its folder."""
        return f"{self.number:04}-{self.node}+{self.partners[-1]}" if self.partners else self.node


@dataclass(frozen=True)
class Ledger:
    submissions: list[SlurmOptions]  # the first, and then each resume's
    attempts: dict[str, Attempt]  # of single nodes
    jobs: set[str]  # every id so far
    groups: list[Attempt]  # less those that a resume withdrew
    last_number: int  # of any group
    rounds: list[int]  # how many groups each had, since the last resume; a round of none ends them


class Fleet:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.assessment = self.folder / "assessment.json"
        self.cancelled = self.folder / "cancelled"  # its presence tells the watcher to stop

    @cached_property
    def request(self) -> dict[str, Any]:
        return read_json(self.folder / _REQUEST, dict[str, Any])

    @property
    def id(self) -> str:
        return str(self.request["id"])

    @property
    def job_name(self) -> str:
        return f"runner-{self.id}"

    def node_folder(self, node: str) -> Path:
        return self.folder / "nodes" / node

    def group_folder(self, name: str) -> Path:
        return self.folder / "groups" / name

    def job_folder(self, attempt: Attempt) -> Path:
        return self.group_folder(attempt.name) if attempt.partners else self.node_folder(attempt.node)

    def is_done(self, attempt: Attempt) -> bool:
        folder = self.job_folder(attempt)
        # Listing the folder clears NFS's cached answer that the file does not exist.
        return folder.is_dir() and DONE in os.listdir(folder)  # noqa: PTH208

    def is_over(self) -> bool:
        """Whether every job has ended, and no round of groups is to come."""
        ledger = self.ledger()
        has_rounds_left = bool(self.request.get("fabric", {}).get("sizes")) and 0 not in ledger.rounds
        attempts = (*ledger.attempts.values(), *ledger.groups)
        return not has_rounds_left and all(attempt.state == "ended" for attempt in attempts)

    def last_log_line(self, attempt: Attempt) -> str | None:
        """Returns the last line of the job's log, or None if the job wrote no log here."""
        try:
            with (self.job_folder(attempt) / f"slurm-{attempt.job}.log").open("rb") as log:
                log.seek(max(0, log.seek(0, os.SEEK_END) - _TAIL_BYTES))
                return log.read().decode(errors="replace").strip().rpartition("\n")[2]
        except FileNotFoundError:
            return None

    def journal(self) -> Journal:
        """Opens the ledger for writing. Raises Busy while another process is watching this fleet."""
        return Journal(self.folder / _LEDGER)

    def ledger(self) -> Ledger:
        submissions, attempts, jobs = [], {}, set()
        groups, last_number, rounds = dict[int, Attempt](), 0, list[int]()
        for _, record in records(self.folder / _LEDGER):
            if record["type"] == "booking":
                submissions.append(msgspec.convert(record["booking"], SlurmOptions))
                rounds.clear()
                for number in record.get("withdrawn", ()):
                    del groups[number]
            elif record["type"] == "round":
                groups |= {each.number: each for each in msgspec.convert(record["groups"], list[Attempt])}
                last_number = max([last_number, *groups])
                rounds.append(len(record["groups"]))
            elif record["type"] == "group":
                attempt = msgspec.convert(record["attempt"], Attempt)
                groups[attempt.number] = attempt
                jobs.add(attempt.job or "")
            elif record["type"] == "node":
                attempt = msgspec.convert(record["attempt"], Attempt)
                attempts[attempt.node] = attempt
                jobs.add(attempt.job or "")
        return Ledger(submissions, attempts, jobs, list(groups.values()), last_number, rounds)


def read_json(path: Path, kind: type[T]) -> T:
    try:
        data = json.loads(path.read_bytes())
        check_version(path, data["format_version"])
        return msgspec.convert(data, kind)
    except (ValueError, TypeError, KeyError) as error:
        raise UsageError(f"{path}: damaged ({error})") from error


def create_fleet(
    results: Path, request: Mapping[str, Any], slurm_options: SlurmOptions, nodes: Sequence[str]
) -> Fleet:
    """Creates the fleet's folder, which appears whole or not at all."""
    if "\\" in str(results.resolve()):
        raise UsageError(f"{results}: Slurm cannot log to a path with a backslash in it")
    fleet_id = new_run_id()
    draft = Fleet(results / _FLEETS / f".{fleet_id}")
    try:
        (draft.folder / _LEDGER).mkdir(parents=True)
        (draft.folder / _REQUEST).write_text(
            json.dumps({"format_version": FORMAT_VERSION, "id": fleet_id, **request})
        )
        with draft.journal() as journal:
            journal.append("booking", booking=asdict(slurm_options))
            for node in nodes:
                journal.append("node", attempt=Attempt(node))
        return Fleet(draft.folder.rename(draft.folder.with_name(fleet_id)))
    except OSError as error:
        raise UsageError(f"cannot write results to {results}: {error.strerror}") from error


def fleet_folders(results: Path) -> list[Path]:
    """Returns the folders of the fleet runs, oldest first."""
    return sorted(path.parent for path in results.glob(f"{_FLEETS}/[!.]*/{_REQUEST}"))


def fleet_named(name: str, results: Path) -> Fleet | None:
    """Returns the fleet run that is given by its id, its folder, or as `latest`."""
    newest = fleet_folders(results)[-1:] if name == "latest" else []
    folders = (*newest, results / _FLEETS / name, Path(name))
    return next((Fleet(folder) for folder in folders if (folder / _REQUEST).is_file()), None)


def find_fleet(name: str, results: Path) -> Fleet:
    if fleet := fleet_named(name, results):
        return fleet
    ids = [folder.name for folder in reversed(fleet_folders(results))]
    raise UsageError(f"no fleet run '{name}' in {results}; {suggest(name, ids) if ids else 'it holds none'}")
