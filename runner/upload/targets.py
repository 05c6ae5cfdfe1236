"""The servers that the environment names. Addresses may hold secrets, so none is stored or shown whole."""

import ipaddress
import re
from base64 import b64encode
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from urllib.parse import SplitResult, parse_qsl, unquote, urlsplit

from runner.errors import UsageError
from runner.execute.environment import UPLOAD_VARIABLES

ALLOW_HTTP = "RUNNER_ALLOW_HTTP"
_SECRET_QUERY = re.compile(r"key|token|secret|sig|auth|pass|code|jwt|credential", re.IGNORECASE)


@dataclass(frozen=True)
class Address:
    url: SplitResult = field(repr=False)  # without a user and password
    authorization: str | None = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)  # to blank in the server's answers

    def __str__(self) -> str:
        return f"{self.url.scheme}://{self.url.netloc}"

    def join(self, path: str, query: str = "") -> str:
        whole = self.url.path.rstrip("/") + path if path else self.url.path
        return self.url._replace(path=whole, query="&".join(filter(None, (self.url.query, query)))).geturl()

    @property
    def is_loopback(self) -> bool:
        try:
            return ipaddress.ip_address(self.url.hostname or "").is_loopback
        except ValueError:
            return self.url.hostname == "localhost"


@dataclass(frozen=True)
class Target:
    name: str
    addresses: tuple[Address, ...]  # the primary first


def _possible_tokens(url: SplitResult) -> list[str]:
    """Returns every part of the path and the query, because a token cannot be told from any other word."""
    parts = [*url.path.split("/"), *url.query.split("&")]
    return [*parts, *(word for part in parts for word in re.split(r"[=;,:]", part))]


def _address(variable: str, text: str, key: str, secret_path: bool, allow_http: bool) -> Address:
    try:
        url = urlsplit(text)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"[\s\\]", text):
        raise UsageError(f"{variable}: expected an address like https://host/path")
    login, _, host = url.netloc.rpartition("@")
    secrets, authorization = _possible_tokens(url), None
    if login:
        pair = f"{unquote(url.username or '')}:{unquote(url.password or '')}"
        secrets += [url.username or "", url.password or "", b64encode(pair.encode(errors="replace")).decode()]
        authorization = f"Basic {secrets[-1]}"
    if key:
        secrets.append(key)
        authorization = f"Bearer {key}"
    address = Address(url._replace(netloc=host, fragment=""), authorization, tuple(secrets))
    has_token = any(_SECRET_QUERY.search(name) for name, _ in parse_qsl(url.query))
    has_key = authorization or has_token or (secret_path and url.path.strip("/"))
    if has_key and url.scheme == "http" and not address.is_loopback and not allow_http:
        raise UsageError(
            f"{variable}: a key would cross the network unencrypted; use https, or set {ALLOW_HTTP}=1"
        )
    return address


def configured(environ: Mapping[str, str], names: Iterable[str] = UPLOAD_VARIABLES) -> dict[str, Target]:
    """Returns the servers by name. Raises UsageError for an address or a key that cannot be used."""
    allow_http = environ.get(ALLOW_HTTP, "").strip().lower() in ("1", "true", "yes", "on")
    targets = {}
    for name in names:
        variables, key_variable = UPLOAD_VARIABLES[name]
        urls = {text: variable for variable in variables if (text := environ.get(variable, "").strip())}
        key = environ.get(key_variable, "").strip()
        if urls and not (key.isascii() and key.isprintable()):
            raise UsageError(f"{key_variable}: holds a line break, or a character that no header can carry")
        if urls:
            addresses = (
                _address(var, text, key, name == "webhook", allow_http) for text, var in urls.items()
            )
            targets[name] = Target(name, tuple(addresses))
    return targets
