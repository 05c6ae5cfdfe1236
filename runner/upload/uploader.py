"""Takes one target's requests from the outbox to its server."""

import random
import time
from collections.abc import Callable
from dataclasses import replace

from runner.errors import UsageError
from runner.store.outbox import Outbox, UploadRequest, target_of
from runner.upload.targets import Target
from runner.upload.transport import Answer, exchange

# These blame the payload, so sending it again is no use. A wrong key or address can be put right.
_REJECTED = (400, 413, 415, 422)
# These may be about one payload, which must not hold up the others. The rest are about the server.
_PAYLOAD_ERRORS = (409, 500)
_TRANSIENT = (None, 408, 409, 425, 429, *range(500, 600))
_PAUSES_SECONDS = (0.25, 0.5, 1.0, 2.0)
# Caps Retry-After, so that a server cannot delay the next night's delivery.
_LONGEST_WAIT_SECONDS = 3600
# A request goes behind the others each time that it has hung the server this often.
_HANGS = 3


class Uploader:
    """Sends a target's requests.

    Gives up after `patience_seconds` with nothing delivered, or at `stop` on the monotonic clock.
    """

    def __init__(
        self,
        outbox: Outbox,
        target: Target,
        say: Callable[[str], None],
        patience_seconds: float,
        stop: float = float("inf"),
    ) -> None:
        self._outbox, self._target, self._say = outbox, target, say
        self._patience, self._stop = patience_seconds, stop
        self._progress = time.monotonic()
        self._last_error = "there was no time left"
        self._unreadable: set[str] = set()
        self._not_before = 0.0
        self._addresses = list(target.addresses)

    @property
    def _left(self) -> float:
        return min(self._progress + self._patience, self._stop) - time.monotonic()

    def _pending(self) -> list[str]:
        keys = self._outbox.keys("pending")
        return [key for key in keys if target_of(key) == self._target.name and key not in self._unreadable]

    def deliver(self) -> None:
        while self._pending() and self._left > 0:
            with self._outbox.sending(self._target.name) as held:
                if held:
                    self._rounds()
                    break
            self._last_error = "another process is sending them"
            time.sleep(0.1)
        if left := len(self._pending()):
            self._say(
                f"Not delivered to {self._target.name}: {self._last_error}. "
                f"{left} upload(s) wait in {self._outbox.folder} for `runner upload` or the next nightly"
            )

    def _queue(self) -> list[str]:
        """Returns the keys to send, oldest run first, and drops each PUT that a newer one replaces."""
        requests = [replace(request, body="") for request in map(self._read, self._pending()) if request]
        requests.sort(key=lambda request: request.age)
        latest = time.time() + _LONGEST_WAIT_SECONDS  # any later was reckoned by a clock that was wrong
        self._not_before = max((p.not_before for p in requests if p.not_before <= latest), default=0.0)
        # A PUT replaces what is there, so an older one that came later would bring old figures back.
        last = {request.path: request.key for request in requests}
        queue = []
        for request in requests:
            if request.method == "PUT" and last[request.path] != request.key:
                self._outbox.settle(replace(request, answer=f"replaced by {last[request.path]}"), "delivered")
            else:
                queue.append(request)
        return [request.key for request in sorted(queue, key=lambda request: request.hangs // _HANGS)]

    def _rounds(self) -> None:
        queue = self._queue()
        for pause in (*_PAUSES_SECONDS, None):
            if not self._round(queue) or pause is None or pause >= self._left:
                return
            time.sleep(pause * random.uniform(0.5, 1))  # jitter, so that nodes do not retry together

    def _round(self, queue: list[str]) -> bool:
        """Tries each request once, and returns whether another round is worth trying."""
        again = False
        for request in filter(None, map(self._read, queue)):
            wait = self._not_before - time.time()
            if max(wait, 0) >= self._left:
                self._last_error = f"the server asked for {wait:.0f} s more" if wait > 0 else self._last_error
                return False
            time.sleep(max(wait, 0))
            answer = self._send(request)
            if answer.ok or answer.status in _REJECTED:
                continue
            if answer.status not in _PAYLOAD_ERRORS or answer.retry_after_seconds:
                return answer.status in _TRANSIENT
            again = True
        return again

    def _read(self, key: str) -> UploadRequest | None:
        try:
            return self._outbox.read("pending", key)
        except FileNotFoundError:
            pass  # settled in an earlier round
        except UsageError as error:
            self._unreadable.add(key)
            self._say(str(error))
        return None

    def _send(self, request: UploadRequest) -> Answer:
        headers = {"Content-Type": request.content_type, "Idempotency-Key": request.key}
        body, answers, errors = request.body.encode(errors="replace"), [], []
        for position, address in enumerate(self._addresses):
            seconds = max(self._left / (len(self._addresses) - position), 0.05)  # the fallback gets its share
            url = address.join(request.path)
            answers.append(exchange(address, request.method, url, seconds, body, headers))
            errors.append(f"{address}: {answers[-1]}")
            if answers[-1].ok or answers[-1].status in _REJECTED:
                # The rest of a backlog need not wait for a dead server again.
                self._addresses.insert(0, self._addresses.pop(position))
                break
        answer = answers[-1]
        request = replace(request, attempts=request.attempts + 1, status=answer.status, not_before=0.0)
        if answer.ok:
            self._progress = time.monotonic()
            self._outbox.settle(replace(request, answer=""), "delivered")
            self._say(f"Delivered {request.key} to {address}")
        elif answer.status in _REJECTED:
            self._outbox.settle(replace(request, answer=answer.text), "rejected")
            kept = self._outbox.path("rejected", request.key)
            self._say(f"Rejected by {errors[-1]}. The payload and the answer are kept in {kept}")
        else:
            self._last_error = "; ".join(errors)
            answer = max(answers, key=lambda each: (each.retry_after_seconds or 0, each.status in _TRANSIENT))
            wait = min(answer.retry_after_seconds or 0, _LONGEST_WAIT_SECONDS)
            self._not_before, hangs = (
                wait and time.time() + wait,
                request.hangs + any(a.hung for a in answers),
            )
            self._outbox.keep(
                replace(request, answer=self._last_error, not_before=self._not_before, hangs=hangs)
            )
        return answer
