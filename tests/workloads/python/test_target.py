"""Finding a suite's function, and telling when its code changed, without running any of it."""

import re
from pathlib import Path

import pytest

import runner
from runner.workloads.python.sources import software_of

from support import write

EXPLODES = "raise SystemExit('imported')\n"


def plan(function, matrix="{n: 1}"):
    write("conf/c.yaml", f"suites: {{s: {{python: '{function}', matrix: {matrix}}}}}")
    return runner.load("conf/c.yaml").plan()


@pytest.fixture(autouse=True)
def files(isolated):
    write("conf/k.py", f"{EXPLODES}def scale(n, device, step=1): ...\nalias = scale\n")
    write("conf/pack/__init__.py", EXPLODES)
    write("conf/pack/inner/mod.py", f"{EXPLODES}def scale(**params): ...\n")
    write("conf/broken.py", "x = 1\ndef scale(:\n")
    Path("conf/windows.py").write_bytes("\ufeff# é\r\ndef scale(n): ...\r\n".encode())


@pytest.mark.parametrize(
    "function", ["k.py:scale", "./k.py : alias", "k:scale", "pack.inner.mod:scale", "windows.py:scale"]
)
def test_a_function_is_found_without_being_imported(function):
    assert [case.id for case in plan(function, "{n: [1, 2], cache: cold}")] == [
        f"c/s/cache=cold,n={n}" for n in (1, 2)
    ]


@pytest.mark.parametrize(
    ("function", "matrix", "problem"),
    [
        ("k.py", "{n: 1}", "expected file.py:function"),
        ("kk.py:scale", "{n: 1}", "did you mean 'k.py'?"),
        ("k.py:scael", "{n: 1}", "has no function 'scael'; did you mean 'scale'?"),
        ("pack.inner.other:scale", "{n: 1}", "no module 'pack.inner.other'"),
        ("json.decoder:scale", "{n: 1}", "decoder.py has no function 'scale'"),
        ("broken.py:scale", "{n: 1}", "broken.py:2: "),
        ("k.py:scale", "{n: 1, stepp: 2}", "scale() has no argument 'stepp'; did you mean 'step'?"),
        ("k.py:scale", "{step: 2}", "scale() needs 'n'"),
        ("k.py:scale", "{n: 1, cache: tepid}", "warm"),
    ],
)
def test_a_mistake_is_found_before_anything_runs(function, matrix, problem):
    with pytest.raises(runner.UsageError, match=re.escape(problem)):
        plan(function, matrix)


@pytest.mark.parametrize(
    ("changed", "counts"), [("main.py", True), ("helper.py", True), ("src/k.cu", True), ("k.py", False)]
)
def test_the_hash_covers_the_modules_and_kernel_files_that_the_code_names(changed, counts):
    write("conf/main.py", "import numpy\nfrom helper import scale\n")
    write("conf/helper.py", "import main\nSOURCE = 'src/k.cu'\n")
    write("conf/src/k.cu", "// a kernel\n")
    (case,) = plan("main.py:scale")
    before = software_of(case)
    with Path("conf", changed).open("a") as file:
        file.write("\n")
    assert (software_of(case) != before) == counts and before.version.startswith("numpy ")


def test_a_file_past_the_limit_is_refused():
    write("conf/large.py", "x = 1\n" * 400_000)
    with pytest.raises(runner.UsageError, match="larger than the limit of 2 MiB"):
        plan("large.py:scale")
