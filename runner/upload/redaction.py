"""Blanks secrets in a server's answer, however the server spelt them.

Servers echo a request with percent, JSON or HTML escapes, in another case, in base64, or cut short. So
only letters and digits are compared, after undoing the escapes, and a part of a secret is enough.
"""

import html
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from urllib.parse import unquote

_BLANK = "***"
# Blanking a shorter word would garble a message, and hide nothing worth hiding.
_SHORTEST_SECRET = 4
# This many consecutive letters and digits of a longer secret count as an echo of it.
_FRAGMENT_LENGTH = 6
_ESCAPE_OR_CHARACTER = re.compile(
    r"(?P<percent>%(?:25)*[0-9a-f]{2}(?:%(?:25)*[89ab][0-9a-f])*)"  # one UTF-8 character
    r"|\\+(?:u|x(?=[0-9a-f]{2}))(?P<code>(?<=u)[0-9a-f]{4}|(?<=x)[0-9a-f]{2})"
    r"|(?P<entity>&#?\w{1,8};)|.",
    re.IGNORECASE | re.DOTALL,
)


def _unescaped(match: re.Match[str]) -> str:
    if match["percent"]:
        return unquote(re.sub(r"%(25)+(?=..)", "%", match[0]))
    if match["code"]:
        return chr(int(match["code"], 16))
    return html.unescape(match[0]) if match["entity"] else match[0]


def _letters(text: str) -> tuple[str, list[tuple[int, int]]]:
    """Returns the text's letters and digits in lower case, and the span of the text that each came from."""
    found = [
        (letter, match.span())
        for match in _ESCAPE_OR_CHARACTER.finditer(text)
        for letter in _unescaped(match).casefold()
        if letter.isalnum()
    ]
    return "".join(letter for letter, _ in found), [span for _, span in found]


def _fragments(secret: str) -> Iterator[str]:
    spellings = [_letters(secret)[0], "".join(filter(str.isalnum, secret.casefold()))]
    if len(secret) >= _FRAGMENT_LENGTH:  # base64 has three spellings, depending on the offset
        raw = secret.encode(errors="replace")
        spellings += (_letters(b64encode(raw[offset:]).decode())[0] for offset in range(3))
    for letters in spellings:
        if len(letters) >= _SHORTEST_SECRET:
            starts = range(max(1, len(letters) - _FRAGMENT_LENGTH + 1))
            yield from (letters[start : start + _FRAGMENT_LENGTH] for start in starts)


def redact(text: str, secrets: Iterable[str]) -> str:
    """Returns the text with every echo of a secret replaced by asterisks."""
    secrets = sorted((secret for secret in secrets if len(secret) >= _SHORTEST_SECRET), key=len, reverse=True)
    letters, spans = _letters(text)
    hidden: set[int] = set()
    for fragment in {fragment for secret in secrets for fragment in _fragments(secret)}:
        for match in re.finditer(f"(?={fragment})", letters):
            hidden.update(range(spans[match.start()][0], spans[match.start() + len(fragment) - 1][1]))
    for secret in secrets:  # one of mostly punctuation has no fragments
        for match in re.finditer(re.escape(secret), text):
            hidden.update(range(*match.span()))
    return "".join(
        _BLANK * (at - 1 not in hidden) if at in hidden else character for at, character in enumerate(text)
    )
