"""The servers that the environment names. Addresses may hold secrets, so none is stored or shown whole."""

import ipaddress
import json
import re
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from urllib.parse import SplitResult, parse_qsl, quote, unquote, urlsplit

from runner.errors import UsageError
from runner.execute.environment import UPLOAD_VARIABLES

ALLOW_HTTP = "RUNNER_ALLOW_HTTP"
_SECRET_QUERY = re.compile(r"key|token|secret|sig|auth|pass|code", re.IGNORECASE)
# Blanking a shorter word would garble a message, and hide nothing worth hiding.
_SHORTEST_SECRET = 4


@dataclass(frozen=True)
class Address:
    url: SplitResult = field(repr=False)  # without a user and password
    authorization: str | None = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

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

    def redact(self, text: str) -> str:
        """Servers echo what they were sent."""
        for secret in sorted(self.secrets, key=len, reverse=True):
            quoted = json.dumps(secret)[1:-1]
            for spelling in (
                secret,
                quote(secret, safe=""),
                quoted,
                quoted.replace("/", "\\/"),
                escape(secret),
            ):
                text = text.replace(spelling, "***") if len(secret) >= _SHORTEST_SECRET else text
        return text


@dataclass(frozen=True)
class Target:
    name: str
    addresses: tuple[Address, ...]  # the primary first


def _address(variable: str, text: str, key: str, secret_path: bool, allow_http: bool) -> Address:
    try:
        url = urlsplit(text)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable or re.search(r"[\s\\]", text):
        raise UsageError(f"{variable}: expected an address like https://host/path")
    login, _, host = url.netloc.rpartition("@")
    secrets = [value for name, value in parse_qsl(url.query) if _SECRET_QUERY.search(name)]
    secrets += [url.path] if secret_path and url.path.strip("/") else []
    authorization = None
    if login:
        pair = f"{unquote(url.username or '')}:{unquote(url.password or '')}"
        secrets += [unquote(url.password or login), b64encode(pair.encode(errors="replace")).decode()]
        authorization = f"Basic {secrets[-1]}"
    if key:
        secrets.append(key)
        authorization = f"Bearer {key}"
    address = Address(url._replace(netloc=host, fragment=""), authorization, tuple(secrets))
    if secrets and url.scheme == "http" and not address.is_loopback and not allow_http:
        raise UsageError(
            f"{variable}: a key would cross the network unencrypted; use https, or set {ALLOW_HTTP}=1"
        )
    return address


def configured(environ: Mapping[str, str]) -> dict[str, Target]:
    """Raises UsageError for an address or a key that cannot be used."""
    allow_http = environ.get(ALLOW_HTTP, "").strip().lower() in ("1", "true", "yes", "on")
    targets = {}
    for name, (variables, key_variable) in UPLOAD_VARIABLES.items():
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
