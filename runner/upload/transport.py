"""Makes one HTTP request in bounded time, and sends credentials only to their own host."""

import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace
from email.utils import mktime_tz, parsedate_tz
from typing import TypeVar
from urllib.parse import urljoin, urlsplit

import requests
from urllib3.exceptions import HTTPError

from runner import __version__
from runner.upload.redaction import redact
from runner.upload.targets import Address

T = TypeVar("T")
_CONNECT_SECONDS = 5
_MAX_REDIRECTS = 3
_ANSWER_BYTES = 64 * 1024
_SHOWN_CHARACTERS = 200


@dataclass(frozen=True)
class Answer:
    status: int | None  # None when the server gave none
    text: str  # what it said, or why it did not; free of secrets
    retry_after_seconds: float | None = None
    hung: bool = False  # the server, or one behind it, went silent or hung up

    @property
    def ok(self) -> bool:
        return self.status is not None and 200 <= self.status < 300

    def __str__(self) -> str:
        words = " ".join(self.text.split())[:_SHOWN_CHARACTERS]
        return words if self.status is None else f"HTTP {self.status} {words}".rstrip()


def in_background(task: Callable[[], T]) -> "Future[T]":
    """Runs the task in a daemon thread, which unlike a pool's does not keep the process from ending."""
    future: Future[T] = Future()

    def work() -> None:
        try:
            future.set_result(task())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


def _retry_after(header: str) -> float | None:
    with suppress(ValueError, OverflowError):
        date = parsedate_tz(header)
        return max(0.0, mktime_tz(date) - time.time() if date else float(header))
    return None


def _failure(error: BaseException) -> Answer:
    """Describes the innermost error, because the outer ones quote the whole address."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    text = str(getattr(error, "strerror", None) or error) or type(error).__name__
    return Answer(None, text, hung=isinstance(error, ConnectionResetError | BrokenPipeError))


def exchange(
    address: Address,
    method: str,
    url: str,
    seconds: float,
    body: bytes | None = None,
    headers: Mapping[str, str] | None = None,
    limit_bytes: int = _ANSWER_BYTES,
) -> Answer:
    """Sends one request, and returns at most `limit_bytes` of the answer."""
    headers = {"User-Agent": f"runner/{__version__}", "Accept": "application/json", **(headers or {})}

    def authorize(request: requests.PreparedRequest) -> requests.PreparedRequest:
        # Given even with no key, or requests would look for one in .netrc.
        if address.authorization:
            request.headers["Authorization"] = address.authorization
        return request

    def talk() -> Answer:
        place = url
        with requests.Session() as session:
            session.trust_env = not (address.is_loopback and address.url.scheme == "http")  # never by proxy
            for _ in range(_MAX_REDIRECTS + 1):
                response = session.request(
                    method,
                    place,
                    data=body,
                    headers=headers,
                    auth=authorize,
                    timeout=(min(seconds, _CONNECT_SECONDS), seconds),
                    allow_redirects=False,
                    stream=True,
                )
                with response:
                    if not response.is_redirect:
                        content = response.raw.read(limit_bytes, decode_content=True)
                        wait = _retry_after(response.headers.get("Retry-After", ""))
                        status = response.status_code
                        return Answer(status, content.decode(errors="replace"), wait, status in (502, 504))
                onward = urljoin(place, response.headers["Location"])
                # The others turn a POST into a GET, whose success would say nothing.
                keeps_body = body is None or response.status_code in (307, 308)
                if not keeps_body or not _same_server(place, onward):
                    break
                place = onward
        return Answer(response.status_code, f"redirects to {urlsplit(onward).hostname}; give that address")

    try:
        # Time-outs of sockets bound neither a name look-up nor a server that answers byte by byte.
        answer = in_background(talk).result(seconds)
    except (TimeoutError, requests.ReadTimeout):
        return Answer(None, f"no answer within {seconds:,.1f} s", hung=True)
    except (OSError, ValueError, HTTPError) as error:
        answer = _failure(error)
    return answer if answer.ok else replace(answer, text=redact(answer.text[:_ANSWER_BYTES], address.secrets))


def _same_server(url: str, onward: str) -> bool:
    old, new = urlsplit(url), urlsplit(onward)
    return new.netloc == old.netloc and new.scheme in (old.scheme, "https")
