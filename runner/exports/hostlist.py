"""Node names in Slurm's short form, as in `gpu[01-16,20]`."""

import re
from collections import defaultdict
from collections.abc import Iterable

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException  # type: ignore[import-untyped]
from ClusterShell.RangeSet import RangeSet  # type: ignore[import-untyped]

from runner.errors import UsageError

MAX_NODES = 100_000
_NUMBERED = re.compile(r"([\w.-]*[A-Za-z_.-])(\d{1,9})", re.ASCII)
# Narrower than ClusterShell's grammar, which also has operators and wildcards.
_LIST = re.compile(r"([\w.,-]|\[[\d,-]+\])+", re.ASCII)


def fold(names: Iterable[str]) -> str:
    """Returns a host list. Only a final number is folded, as Slurm 22.05 reads no text after a bracket."""
    stems: dict[str, list[str]] = defaultdict(list)
    parts = []
    for name in set(names):
        if match := _NUMBERED.fullmatch(name):
            stems[match[1]].append(match[2])
        else:
            parts.append(name)
    for stem, numbers in stems.items():
        parts.append(f"{stem}[{RangeSet.fromlist(numbers)}]" if len(numbers) > 1 else stem + numbers[0])
    return ",".join(sorted(parts))


def unfold(text: str) -> list[str]:
    """Returns the names in a host list. Spaces and line breaks may separate them, as in a file of hosts."""
    compact = ",".join(text.replace(",", " ").split())
    spans = (
        abs(int(last) - int(first)) for first, last in re.findall(r"(?<=[\[,])(\d{1,99})-(\d{1,99})", compact)
    )
    if not _LIST.fullmatch(compact):
        raise UsageError(f"{text!r:.80} is not a host list such as gpu[01-16,20]")
    try:
        if sum(spans) > MAX_NODES or len(nodes := NodeSet(compact, resolver=RESOLVER_NOGROUP)) > MAX_NODES:
            raise UsageError(f"{text!r:.80} names more than the limit of {MAX_NODES:,} nodes")
    except NodeSetException as error:
        raise UsageError(f"{text!r:.80} is not a host list such as gpu[01-16,20]: {error}") from None
    return list(nodes)
