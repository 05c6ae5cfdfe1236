"""The quick test of values never accepts one that jsonschema refuses."""

import subprocess
import sys

from jsonschema import Draft202012Validator

from runner.config.axes import RANGE
from runner.config.source import TOP_LEVEL
from runner.config.suites import STRUCTURE
from runner.config.validity import clearly_fits
from runner.spec import registry

SCALARS = [None, True, False, -1, 0, 1, 2, 3, 16, 99, 100, 101, 2**31, 2**63, 0.0, 0.5, 1.0, 1e-9, 1e30]
SCALARS += ["", " ", "a", "a/b", "a\0", "-x", "f32", "N", "higher", "x" * 300]
KEYS = ("a", "a/b", "", "x-a", "min", "better", "from", "when", "suites")
FLAT = [*SCALARS, [], {}, *([each] for each in SCALARS), *({k: v} for k in KEYS for v in (1, "higher", None))]
NESTED = [shape for each in FLAT for shape in ({"a": each}, {"a": [each]}, {"suites": each})]
VALUES = [*FLAT, *NESTED, [1] * 1001, *({"from": 1, "to": 2, "step": each} for each in SCALARS)]


def test_every_value_that_clearly_fits_is_valid():
    schemas = [RANGE, TOP_LEVEL, *STRUCTURE.values()]
    for workload in registry.workloads().values():
        schemas += [*workload.params.values(), *workload.settings.values(), workload.other_params or {}]
    fitting = 0
    for schema in {repr({**each, "description": ""}): each for each in schemas}.values():
        validator = Draft202012Validator(schema)
        for value in (each for each in VALUES if clearly_fits(each, schema)):
            fitting += 1
            assert validator.is_valid(value), (value, schema)
    assert fitting > 1000


def test_an_unknown_keyword_is_left_to_the_validator():
    assert clearly_fits([1, 1], {"type": "array"})
    assert not clearly_fits([1, 1], {"type": "array", "uniqueItems": True})


def test_a_sound_plan_imports_neither_the_validator_nor_what_runs_and_stores_cases():
    slow = ["jsonschema", "msgspec", "regex", "numpy", "multiprocessing", "runner.workloads.blas"]
    code = "import sys; from runner.cli import main; main(['plan', 'transfer']); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "runner.workloads.transfer.spec" in printed.split()
    assert not set(slow) & set(printed.split())
