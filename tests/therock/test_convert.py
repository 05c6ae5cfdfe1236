"""`runner convert`, on synthetic configs in TheRock's formats and on its own files."""

import json
from pathlib import Path

import pytest

from runner.errors import UsageError
from runner.therock.configs import convert
from runner.workflow.placement import plan
from runner.workflow.selection import Selection

from helpers import therock
from support import capture, runner, write

NAMES = ["rocblas", "hipblaslt", "rocfft", "rccl"]


def assert_converts(source, target="ours/new.yaml"):
    Path("ours").mkdir()
    runner("convert", source, "--output", target)
    assert "suites" in Path(target).read_text()
    for family in ("gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1151"):
        theirs, ours = (plan(Selection([str(path)], family=family)) for path in (source, target))
        assert [(c.id, c.workload, c.settings) for c in ours] == [
            (c.id, c.workload, c.settings) for c in theirs
        ]


@pytest.mark.parametrize("name", NAMES)
def test_the_cases_ids_and_settings_stay_under_every_family(name):
    assert_converts(therock.config(name))


@pytest.mark.parametrize("name", NAMES)
def test_therocks_own_files(name):
    assert_converts(capture(f"therock/{name}.json"))


@pytest.mark.parametrize("target", ["ours/new.yaml", "ours/new.json"])
def test_extra_args_become_adjustments_and_unused_ones_are_left_out(target):
    extra = {"d": {"transposeA": "T", "outofplace": "", "alpha": "1e-3"}, "z": {"alpha": "2"}}
    entries = [{"name": name, "function": name, "extra_args": extra} for name in ("gemm", "syrk")]
    section = {"sizes": [64], "precision": ["s", "d"], "transpose": ["N", "T"]}
    data = {"benchmark_config": {"benchmarks": entries}, "gemm": section, "syrk": section}
    assert_converts(write("r.json", json.dumps(data)), target)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"suites": {}}', "is not TheRock's"),
        ('{"generic": ["1"]}', "two points"),
        ('{"generic": ["-b 3"]}', "expected lengths"),
        ("{", "r.json"),
    ],
)
def test_a_file_that_cannot_be_run_is_refused_and_nothing_is_written(text, message):
    assert message in runner("convert", write("r.json", text), "--output", "new.yaml", status=2).stderr
    assert not Path("new.yaml").exists()


def test_no_file_is_overwritten():
    source = therock.config("rocfft")
    before = source.read_text()
    assert "already exists" in runner("convert", source, "--output", source, status=2).stderr
    assert source.read_text() == before
    assert "benchmark: fft" in runner("convert", source).stdout


def test_a_config_that_would_be_too_large_to_load_is_refused(monkeypatch):
    monkeypatch.setattr(convert, "MAX_VALUES", 20)
    source = write("r.json", json.dumps({"generic": [f"{n} -b 2" for n in range(2, 12)]}))
    with pytest.raises(UsageError, match="would pass a config's limit"):
        convert.converted(Path(source), as_json=False)
