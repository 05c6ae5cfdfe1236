"""Uploads on disk. A parcel is one file, and the folder that it is in is its state."""

import fcntl
import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from runner.errors import UsageError
from runner.store.records import FORMAT_VERSION, known_fields

State = Literal["pending", "rejected", "delivered"]


@dataclass(frozen=True)
class Parcel:
    key: str  # for idempotency, and the file's name: RUN.TARGET[.PART]
    method: str
    path: str  # below the target's address
    content_type: str
    body: str
    attempts: int = 0
    not_before: float = 0.0  # seconds since 1970, as the server asked
    status: int | None = None  # of the last attempt
    answer: str = ""

    @property
    def target(self) -> str:
        return target_of(self.key)


def target_of(key: str) -> str:
    return [*key.split("."), ""][1]


class Outbox:
    def __init__(self, results: Path) -> None:
        self.folder = results / "outbox"

    def path(self, state: State, key: str) -> Path:
        return self.folder / state / f"{key}.json"

    def keys(self, state: State) -> list[str]:
        """Oldest run first."""
        return sorted(path.stem for path in (self.folder / state).glob("[!.]*.json"))

    def read(self, state: State, key: str) -> Parcel:
        path = self.path(state, key)
        try:
            data = json.loads(path.read_bytes())
            if data["format_version"] > FORMAT_VERSION:
                raise UsageError(f"{path}: written by a newer release; upgrade runner")
            return Parcel(**known_fields(Parcel, data, key=key))
        except (ValueError, TypeError, KeyError) as error:
            raise UsageError(
                f"{path}: damaged; send its run anew with `runner upload --again RUN`"
            ) from error

    def _write(self, state: State, parcel: Parcel) -> None:
        path = self.path(state, parcel.key)
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{secrets.token_hex(8)}")
        try:
            with draft.open("w") as file:
                json.dump({"format_version": FORMAT_VERSION, **asdict(parcel)}, file)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def add(self, parcel: Parcel, again: bool = False) -> bool:
        """False if it is here already, in any state, unless `again`."""
        states: tuple[State, ...] = ("pending", "rejected", "delivered")
        if not again and any(self.path(state, parcel.key).exists() for state in states):
            return False
        self.keep(parcel)
        self.path("rejected", parcel.key).unlink(missing_ok=True)
        return True

    def keep(self, parcel: Parcel) -> None:
        self._write("pending", parcel)

    def settle(self, parcel: Parcel, state: State) -> None:
        """A kill between the two steps repeats the request, with the same key."""
        self._write(state, replace(parcel, body="") if state == "delivered" else parcel)
        self.path("pending", parcel.key).unlink(missing_ok=True)

    def revive(self, key: str) -> None:
        self.path("pending", key).parent.mkdir(exist_ok=True)
        self.path("rejected", key).replace(self.path("pending", key))

    @contextmanager
    def sending(self, target: str) -> Iterator[bool]:
        """Whether this process has the sole right to send to the target."""
        with (self.folder / f".{target}.lock").open("a") as file:
            held = False
            with suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                held = True
            yield held
