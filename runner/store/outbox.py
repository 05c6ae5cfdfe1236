"""Uploads on disk. A request is one file, and the folder that it is in is its state."""

import fcntl
import json
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal, TypedDict

from msgspec import Meta

from runner.errors import UsageError
from runner.store.durable import write_whole
from runner.store.lines import decode
from runner.store.records import check_version

# A run is owed when its requests could not be written. That is noted in a file's name alone, outside the
# outbox, as a full disk or an outbox of another user's still allows.
State = Literal["owed", "pending", "rejected", "delivered"]
UNDELIVERED: tuple[State, ...] = ("owed", "pending", "rejected")
_OWED = ".owed-"
_FORMAT_VERSION = 1


@dataclass(frozen=True)
class UploadRequest:
    key: str  # for idempotency, and the file's name: RUN.TARGET[.PART]
    method: Literal["POST", "PUT"]
    path: Annotated[str, Meta(pattern=r"^(/[\w@=/-]*)?$")]  # below the target's address
    content_type: Annotated[str, Meta(pattern=r"^\w+/[ -~]+$")]
    body: str
    queued: float = field(default_factory=time.time)
    attempts: int = 0
    hangs: int = 0  # attempts that the server took in, and never answered
    not_before: float = 0.0  # seconds since 1970, as the server asked
    status: int | None = None  # of the last attempt
    answer: str = ""

    @property
    def age(self) -> tuple[str, float]:
        """Sorts by run, and a run that was cut off before the same run resumed."""
        return self.key.partition(".")[0], self.queued


class _Versioned(TypedDict):
    format_version: int


def target_of(key: str) -> str:
    return [*key.split("."), ""][1]


class Outbox:
    def __init__(self, results: Path) -> None:
        self.folder = results / "outbox"

    def path(self, state: State, key: str) -> Path:
        return self.folder.with_name(_OWED + key) if state == "owed" else self.folder / state / f"{key}.json"

    def keys(self, state: State) -> list[str]:
        """Returns the keys of the uploads in this state, oldest run first."""
        if state == "owed":
            return sorted(path.name.removeprefix(_OWED) for path in self.folder.parent.glob(f"{_OWED}*"))
        return sorted(path.stem for path in (self.folder / state).glob("[!.]*.json"))

    def read(self, state: State, key: str) -> UploadRequest:
        path = self.path(state, key)
        try:
            content = path.read_bytes()
            check_version(path, decode(content, _Versioned)["format_version"])
            return replace(decode(content, UploadRequest), key=key)
        except ValueError as error:
            raise UsageError(
                f"{path}: damaged; send its run anew with `runner upload --again RUN`"
            ) from error

    def _write(self, state: State, request: UploadRequest) -> None:
        path = self.path(state, request.key)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, json.dumps({"format_version": _FORMAT_VERSION, **asdict(request)}))

    def add(self, request: UploadRequest, again: bool = False) -> bool:
        """Queues an upload. Unless `again` is set, returns False if the outbox has it in any state."""
        states: tuple[State, ...] = ("pending", "rejected", "delivered")
        if not again and any(self.path(state, request.key).exists() for state in states):
            return False
        self.keep(request)
        self.path("rejected", request.key).unlink(missing_ok=True)
        return True

    def keep(self, request: UploadRequest) -> None:
        self._write("pending", request)

    def settle(self, request: UploadRequest, state: State) -> None:
        if state == "delivered":  # in one step, which needs no room on the disk
            self._move(request.key, "pending", state)
            request = replace(request, body="")
        self._write(state, request)
        self.path("pending", request.key).unlink(missing_ok=True)

    def _move(self, key: str, old: State, new: State) -> None:
        (self.folder / new).mkdir(exist_ok=True)
        with suppress(FileNotFoundError):  # discarded meanwhile
            self.path(old, key).replace(self.path(new, key))

    def revive(self, key: str) -> None:
        self._move(key, "rejected", "pending")

    @contextmanager
    def sending(self, target: str) -> Iterator[bool]:
        """Whether this process has the sole right to send to the target."""
        with (self.folder / f".{target}.lock").open("a") as file:
            held = False
            with suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                held = True
            yield held
