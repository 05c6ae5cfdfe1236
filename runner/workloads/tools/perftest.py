"""perftest's ib_write_bw, as the client."""

import re
from collections.abc import Iterator, Sequence
from typing import Annotated

from runner.fields import Declared, byte_size, flag, integer, text
from runner.model import Case
from runner.model.settings import IterationSettings, ToolSettings
from runner.programs.log import Log
from runner.programs.section import BANDWIDTH, Quantity, Section, check_count
from runner.programs.setup import SetupSettings
from runner.programs.tool import Command, Flags, Hardware, Iterations, Tool, extra_flags, options
from runner.spec.workload import known_tool

_FLAGS = {
    **{"adapter": "--ib-dev", "size_bytes": "--size", "iterations": "--iters", "seconds": "--duration"},
    **{
        "queue_pairs": "--qp",
        "bidirectional": "--bidirectional",
        "gid_index": "--gid-index",
        "port": "--port",
    },
}
_COLUMN = re.compile(r"#\w+|[A-Z][\w ]*?\[[^\]]*\]")
# Older versions print MB/sec for MiB/s.
_AVERAGES = {
    **dict.fromkeys(("BW average[MB/sec]", "BW average[MiB/sec]"), BANDWIDTH.times(2**20 / 1e9)),
    "BW average[Gb/sec]": BANDWIDTH.times(1 / 8),
}
_FIGURES = _AVERAGES | {"MsgRate[Mpps]": Quantity("message_rate", "Mpps", "higher")}


class PerftestSettings(ToolSettings, IterationSettings, SetupSettings):
    pass


class PerftestParams(Declared):
    server: Annotated[str | None, text("The host on which the server waits.", pattern="^[^-]")] = None
    adapter: Annotated[str | None, text("The adapter, such as mlx5_0.")] = None
    size_bytes: Annotated[int | None, byte_size("The size of a message.", 1)] = None
    seconds: Annotated[int | None, integer("Run for this long, in place of a count.")] = None
    queue_pairs: Annotated[int | None, integer("Queue pairs.")] = None
    bidirectional: Annotated[bool, flag("Send both ways at once.")] = False
    gid_index: Annotated[int | None, integer("The GID index, which RoCE needs.", 0)] = None
    port: Annotated[int | None, integer("The server's TCP port.", maximum=65535)] = None
    iterations: Iterations = None
    flags: Flags = None


def _table(columns: list[str], rows: list[list[str]]) -> Section:
    """Returns a table's figures, those of the largest message first."""
    section = Section()
    if not rows or not _AVERAGES.keys() & columns:
        section.fail("the output has a header, but no row with an average bandwidth")
    for cells in reversed(rows):
        if len(cells) != len(columns):
            section.fail(
                f"the row for {cells[0]:.20} bytes has {len(cells)} cells for {len(columns)} columns"
            )
            continue
        for column, cell in zip(columns, cells, strict=True):
            if column in _FIGURES:
                section.add(_FIGURES[column], cell, labels={"size_bytes": cells[0]})
    return section


class IbWriteBw(Tool):
    params_type = PerftestParams
    failures = (
        r"^(?:Couldn't|Unable to|Failed to|Failed status|Completion with error|Did not detect devices)",
    )

    def command(self, case: Case, hardware: Hardware) -> Command:
        params = case.params_as(PerftestParams)
        if not params.server:
            raise ValueError("needs a server, the host on which ib_write_bw waits")
        return Command(
            ("ib_write_bw",), [*options(vars(params), _FLAGS), *extra_flags(params.flags), params.server]
        )

    def read(self, log: Log, cases: Sequence[Case]) -> Iterator[Section]:
        columns, rows = list[str](), list[list[str]]()
        for line in log.lines(r"#bytes |\d++\s++\d"):
            if line.startswith("#"):
                yield from [_table(columns, rows)] if columns else []
                columns, rows = _COLUMN.findall(line), []
            elif columns:
                rows.append(line.split())
                check_count(len(rows))
        if columns:
            yield _table(columns, rows)


WORKLOADS = [known_tool("ib_write_bw", IbWriteBw(), PerftestSettings, scope="node")]
