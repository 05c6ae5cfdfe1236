"""Reads what `--format json` printed on a node, in any encoding and with log lines around it."""

import json
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from runner.errors import UsageError
from runner.model import Result, Run
from runner.store.lines import Begin, decode
from runner.store.records import check_version

MAX_FILE_BYTES = 200 * 2**20
# runner prints it on one line. A copy that was laid out on many ends at the last brace.
_DOCUMENT = re.compile(rb'\{ *"format_version".*|\{\s+"format_version"(?s:.*)\}')
# These mark runner's other JSON files, which may lie among results: its records and its configs.
_OUR_KEYS = re.compile(rb'"(format_version|suites)"\s*:')


class NotResults(UsageError):
    """Valid JSON that is not a run, such as a config or the error that Ansible saved for a node."""

    def __init__(self, path: Path, body: bytes) -> None:
        start = " ".join(body[:200].decode(errors="replace").split())
        super().__init__(f"{path}: not the output of `runner run --format json`; it begins: {start}")
        self.is_ours = bool(_OUR_KEYS.search(body))


class _Opening(msgspec.Struct):
    format_version: int
    run: Any


class _Document(Begin):
    results: tuple[Result, ...]


def _body(path: Path) -> bytes:
    with path.open("rb") as file:
        raw = file.read(MAX_FILE_BYTES + 1)
    if len(raw) > MAX_FILE_BYTES:
        limit = f"the limit of {MAX_FILE_BYTES >> 20} MiB"
        raise UsageError(f"{path}: larger than {limit}; give the run's folder")
    raw = raw.decode(json.detect_encoding(raw), errors="replace").encode()
    found = _DOCUMENT.findall(raw)
    if len(found) > 1:
        raise UsageError(f"{path}: holds {len(found)} runs; give each a file of its own")
    return bytes(found[0]) if found else raw.strip()


def document_header(path: Path) -> Run:
    """Returns the run without its results, which is far quicker than reading it whole."""
    body = _body(path)
    try:
        opening = decode(body, _Opening)
    except msgspec.ValidationError:
        raise NotResults(path, body) from None
    except ValueError as error:
        last = body.rpartition(b"\n")[2][:200].decode(errors="replace")
        cause = f"cut off or damaged ({error})" if body[:1] == b"{" else f"holds no results; it ends: {last}"
        raise UsageError(f"{path}: {cause if body else 'empty'}") from None
    check_version(path, opening.format_version)
    return msgspec.convert(opening, Begin, from_attributes=True).run


def read_document(path: Path) -> Run:
    document = decode(_body(path), _Document)
    return replace(document.run, results=document.results)
