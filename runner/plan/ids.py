"""Case ids: `config/suite/key=value,key=value`, with the keys sorted."""

import re
from functools import lru_cache
from typing import Any

from runner.model import Params
from runner.spec.workload import Workload

_RESERVED = re.compile(r"[%,=+\x00-\x1f\x7f]")


@lru_cache(maxsize=4096)
def _escaped(text: str) -> str:
    return _RESERVED.sub(lambda match: f"%{ord(match[0]):02X}", text)


def format_value(value: Any) -> str:
    if isinstance(value, list):
        return "+".join(map(format_value, value))
    if isinstance(value, str):
        return _escaped(value)
    return str(value).lower().replace("+", "")


class IdMaker:
    def __init__(self, config: str, suite: str, workload: Workload) -> None:
        self._prefix = f"{config}/{suite}"
        self._labels = {key for key, schema in workload.params.items() if schema.get("x-label")}
        self._implied = {
            key: value for key, value in workload.implied.items() if key not in workload.defaults
        }

    def __call__(self, params: Params) -> str:
        implied = self._implied
        pairs = ",".join(
            f"{key}={value if type(value) is int else format_value(value)}"
            for key, value in sorted(params.items())
            if key not in self._labels and (key not in implied or implied[key] != value)
        )
        return f"{self._prefix}/{pairs}" if pairs else self._prefix
