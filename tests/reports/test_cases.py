"""Which line of a synthetic log the report opens at."""

import pytest

from runner.reports.cases import error_line


@pytest.mark.parametrize(
    ("lines", "reason", "line"),
    [
        (["M,N,norm_error", "0 errors", "no error", "Segmentation fault", "cleanup failed"], "", 3),
        (["Traceback (most recent call last):", "  x = f()", "ValueError: bad shape"], "", 2),
        (["cannot open plugin, going on", "fatal: no such device"], "exit 1: fatal: no such device", 1),
        (["step 1", "step 2"], "no end after 60 s", None),
    ],
)
def test_the_error_is_found(lines, reason, line):
    assert error_line(lines, reason) == line
