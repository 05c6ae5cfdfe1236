"""Blanking secrets in the spellings that servers echo them in."""

import html
import json
from base64 import b64encode, urlsafe_b64encode
from urllib.parse import quote, quote_plus

import pytest

from runner.upload.redaction import redact

SECRET = "Zq7/x+K9 <é>&Wm41-pT8vLr"


@pytest.mark.parametrize(
    "spell",
    [
        str,
        str.upper,
        quote,
        quote_plus,
        html.escape,
        lambda text: quote(quote(text, safe="")),
        lambda text: "".join(f"%{byte:02x}" for byte in text.encode()),
        lambda text: "".join(f"&#x{ord(letter):x};" for letter in text),
        lambda text: json.dumps(json.dumps(text).replace("/", "\\/")),
        lambda text: text[:12],
        lambda text: f"{text[:10]}\n{text[10:]}",
    ],
)
def test_no_spelling_of_a_secret_is_left(spell):
    blanked = redact(f"Cannot POST [{spell(SECRET)}] today", [SECRET])
    assert blanked.startswith("Cannot POST [") and blanked.endswith("] today")
    assert not any(map(str.isalnum, blanked[13:-7])), blanked


@pytest.mark.parametrize("encode", [b64encode, urlsafe_b64encode])
@pytest.mark.parametrize("before", ["", "/", "/a"])
def test_a_secret_within_base64_is_blanked(encode, before):
    assert len(redact(encode(f"{before}{SECRET}".encode()).decode(), [SECRET])) < 16


def test_other_words_stay_and_punctuation_can_be_a_secret():
    assert redact("score: too low (v1) !?!?", [SECRET, "v1", "!?!?"]) == "score: too low (v1) ***"
