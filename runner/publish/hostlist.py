"""Node names in Slurm's short form, as in `gpu[01-16,20]`."""

import re
from collections.abc import Iterable

from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException  # type: ignore[import-untyped]

from runner.errors import UsageError

MAX_NODES = 100_000
_NAME = re.compile(r"[A-Za-z0-9][\w.-]*", re.ASCII)
# Narrower than ClusterShell's grammar, which also has operators and wildcards.
_LIST = re.compile(r"([\w.,-]|\[[\d,-]+\])+", re.ASCII)


def fold(names: Iterable[str]) -> str:
    """A machine's label may be any text; only host names are folded."""
    unique = set(names)
    hosts = {name for name in unique if _NAME.fullmatch(name)}
    folded = str(NodeSet.fromlist(hosts, resolver=RESOLVER_NOGROUP))
    return ",".join(filter(None, [folded, *sorted(unique - hosts)]))


def unfold(text: str) -> list[str]:
    """Names may also be apart by spaces or lines, as a file of hosts has them."""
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
