"""Finds the `exclude` or `adjust` entries that match a case, without trying each."""

from collections import Counter
from collections.abc import Iterable

from runner.config.suites import Condition
from runner.model import Params
from runner.plan.ids import format_value


class Conditions:
    """Conditions on a case's parameters. Two values match if they are spelt the same in an id."""

    def __init__(self, conditions: Iterable[Condition], implied: Params) -> None:
        self._implied = implied
        self._wanted = [{k: set(map(format_value, v)) for k, v in each.items()} for each in conditions]
        uses = Counter((key, text) for each in self._wanted for key in each for text in each[key])
        # Each condition is filed under the key whose values the fewest others share.
        self._filed: dict[str, dict[str, list[int]]] = {}
        for number, each in enumerate(self._wanted):
            _, key = min((sum(uses[key, text] for text in each[key]), key) for key in each)
            for text in each[key]:
                self._filed.setdefault(key, {}).setdefault(text, []).append(number)

    def first(self, params: Params, start: int = 0) -> int | None:
        """Returns the index of the first condition, from `start` on, that the case meets, or None."""
        if not self._filed:
            return None
        texts = {key: format_value(value) for key, value in {**self._implied, **params}.items()}
        candidates = (n for key, filed in self._filed.items() for n in filed.get(texts.get(key, ""), ()))
        met = (
            n for n in candidates if n >= start and all(texts.get(k) in v for k, v in self._wanted[n].items())
        )
        return min(met, default=None)
