import codecs
import json
from collections import Counter
from itertools import product
from pathlib import Path

import jsonschema
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from runner import families
from runner.config.document import read_document
from runner.config.load import shipped_configs
from runner.errors import UsageError
from runner.workflow.placement import plan
from runner.workflow.selection import Selection

from support import ROOT, runner, runner_json, write

CLEAN = """\
name: café
suites:
  gemm:
    benchmark: gemm
    matrix: {size: [4096, 1000000], precision: [s, d], transpose: NT}
"""


def cases(text, name="c.yaml", family="nvidia", **selection):
    return plan(Selection([str(write(name, text))], family=family, **selection))


def gemm(matrix, more="", **selection):
    return cases(f"suites:\n  g:\n    benchmark: gemm\n    matrix: {matrix}\n    {more}\n", **selection)


def sizes(found):
    return [case.params["size"] for case in found]


def refusal(function, *arguments, **options):
    with pytest.raises(UsageError) as caught:
        function(*arguments, **options)
    return str(caught.value)


@pytest.mark.parametrize(
    ("axis", "expected"),
    [
        ("8", [8]),
        ("{from: 2, to: 8, step: 3}", [2, 5, 8]),
        ("{from: 2, to: 4}", [2, 3, 4]),
        ("{from: 1Ki, to: 5Ki, factor: 2}", [1024, 2048, 4096]),
        ("{from: 10, to: 1000, factor: 10}", [10, 100, 1000]),
        ("[1, {from: 4, to: 8, factor: 2}, 4]", [1, 4, 8]),
        ('["4096", 1e3, 2_000, 1.5 KiB, 3kB, 010]', [4096, 1000, 2000, 1536, 3000, 10]),
    ],
)
def test_axes(axis, expected):
    assert sizes(gemm(f"{{size: {axis}}}")) == expected


def test_a_decimal_range_has_no_rounding_dust():
    found = gemm("{size: 1, alpha: {from: 0.1, to: 0.3, step: 0.1}}")
    assert [case.params["alpha"] for case in found] == [0.1, 0.2, 0.3]


def test_groups_in_both_spellings_are_flattened():
    rows = gemm("{shape: [{m: 1, n: 2}, {m: 3, n: 4}], k: 5}")
    assert rows == gemm("{shape: {m: [1, 3], n: [2, 4]}, k: 5}")
    assert rows[1].params == {"m": 3, "n": 4, "k": 5, "precision": "f32", "transpose": "NN"}


def test_excludes_see_defaults_and_any_spelling():
    exclude = "exclude: [{size: [1, 2], precision: FP64}, {size: 3, transpose: nn}]"
    found = gemm("{size: [1, 2, 3], precision: [s, d]}", exclude)
    assert [case.id for case in found] == [f"c/g/precision=f32,size={n},transpose=NN" for n in (1, 2)]


def test_ids_ignore_order_spelling_and_defaults():
    (first,), (second,) = gemm("{size: 8}"), gemm("{beta: 0.0, transpose: nn, precision: F32_R, size: '8'}")
    assert first.id == second.id


@given(
    st.lists(st.integers(1, 9), min_size=1), st.lists(st.sampled_from("sdh"), min_size=1), st.integers(1, 9)
)
def test_a_matrix_is_its_product_less_its_excludes(listed, precisions, dropped):
    found = gemm(
        json.dumps({"size": [*listed, 10], "precision": precisions}), f"exclude: {{size: {dropped}}}"
    )
    assert Counter(sizes(found)) == dict.fromkeys({*listed, 10} - {dropped}, len(set(precisions)))
    assert len({case.id for case in found}) == len(found)


@given(st.integers(1, 99), st.integers(0, 99), st.integers(1, 9))
def test_a_range_holds_each_step_up_to_its_bound(first, span, step):
    found = gemm(json.dumps({"size": {"from": first, "to": first + span, "step": step}}))
    assert sizes(found) == [n for n in range(first, first + span + 1) if (n - first) % step == 0]


@given(st.lists(st.tuples(*[st.text("ab,=%+/2C ", min_size=1, max_size=4)] * 2), min_size=1, unique=True))
def test_cases_that_differ_never_share_an_id(rows):
    suite = {"command": ["true"], "matrix": {"row": [{"a": f"x{a}", "b": f"x{b}"} for a, b in rows]}}
    assert len({case.id for case in cases(json.dumps({"suites": {"s": suite}}))}) == len(rows)


CONDITIONS = st.dictionaries(st.sampled_from("mnk"), st.lists(st.integers(1, 3), min_size=1), min_size=1)
CHANGES = st.dictionaries(st.sampled_from("mnk"), st.integers(1, 3), min_size=1)


@given(st.lists(st.tuples(CONDITIONS, CHANGES), max_size=4), st.lists(CONDITIONS, max_size=3))
def test_adjustments_apply_in_turn_and_excludes_after_them(adjust, exclude):
    def meets(shape, condition):
        return all(shape[key] in values for key, values in condition.items())

    expected, met = set(), set()
    for values in product((1, 2, 3), repeat=3):
        shape = dict(zip("mnk", values, strict=True))
        for position, (condition, changes) in enumerate(adjust):
            if meets(shape, condition):
                shape |= changes
                met.add(position)
        if not any(meets(shape, condition) for condition in exclude):
            expected.add(tuple(shape.values()))
    assume(expected)
    suite = {"benchmark": "gemm", "matrix": {key: [1, 2, 3] for key in "mnk"}, "exclude": exclude}
    suite["adjust"] = [{"when": condition, "set": changes} for condition, changes in adjust]
    if len(met) < len(adjust):
        assert "matches no case" in refusal(cases, json.dumps({"suites": {"g": suite}}))
        return
    found = cases(json.dumps({"suites": {"g": suite}}))
    assert sorted(tuple(case.params[key] for key in "mnk") for case in found) == sorted(expected)


def test_the_search_ends_at_a_mistake_that_every_case_shares():
    matrix = {"n": {"from": 1, "to": 5000}}
    suite = {"command": ["echo", "{{ 9 ** 999 if n < 5000 else typo }}"], "matrix": matrix}
    (line,) = refusal(cases, json.dumps({"suites": {"s": suite}})).splitlines()
    assert line.endswith("grows past the limit (case c/s/n=1)")


def test_a_flood_of_mistakes_is_cut_short():
    lines = refusal(gemm, json.dumps({"size": [f"n{n}" for n in range(5000)]})).splitlines()
    assert lines[100:] == ["stopped looking after 100 problems"]


@given(st.sets(st.integers(1, 6)))
def test_the_last_layer_that_speaks_wins(speaking):
    def layer(rank):
        return {"matrix": {"size": rank}} if rank in speaking else {}

    write("families/nvidia.yaml", json.dumps({"c": {"g": layer(3)}}))
    write("families/SM_90.yaml", json.dumps({"c": {"g": layer(4)}}))
    write("families/ampere.yaml", json.dumps({"c": {"g": {"matrix": {"size": 50}}}}))
    override = write("o.json", json.dumps({"c": {"*": layer(5)}}))
    inline = "overrides: " + json.dumps({"hopper": layer(2), "nvidia": layer(1)})
    sets = ["suites.g.matrix.size=[6]"] * (6 in speaking)
    found = gemm("{size: 99, precision: d}", inline, family="h100", overrides=[str(override)], sets=sets)
    assert sizes(found) == [max(speaking, default=99)] and found[0].params["precision"] == "f64"


@pytest.mark.parametrize(
    ("name", "chain"),
    [
        ("gfx942", "amd gfx94x gfx942"),
        ("GFX94X-dcgpu", "amd gfx94x"),
        ("gfx110X-all", "amd gfx110x"),
        ("gfx90a:sramecc+:xnack-", "amd gfx90x gfx90a"),
        ("H100", "nvidia hopper sm_90 h100"),
    ],
)
def test_family_chains(name, chain):
    assert families.chain(name) == tuple(chain.split())


def test_every_mistake_is_reported_at_once_with_its_line():
    write(
        "bad.yaml",
        """
        suites:
          a:
            benchmark: gemm
            timout: 5
            matrix:
              sise: [1]
              precision: [s, fp33]
              precision: d
          b:
            benchmark: gemv
            matrix:
              shape: {m: [1, 2], n: [1]}
            overrides:
              hoper: {}
          c: {benchmark: gem}
          d: {benchmark: ger, matrix: {size: 9, lda: 3}}
        """,
    )
    errors = runner("run", "bad.yaml", status=2).stderr
    for expected in (
        "bad.yaml:4: suites.a.timout: unknown key; did you mean 'timeout'?",
        "bad.yaml:6: suites.a.matrix.sise: gemm has no parameter 'sise'; did you mean 'size'?",
        "bad.yaml:8: suites.a.matrix.precision: duplicate key, first given on line 7",
        "bad.yaml:12: suites.b.matrix.shape: lists that move together must be equally long: m has 2, n has 1",
        "bad.yaml:14: suites.b.overrides.hoper: unknown GPU family 'hoper'; did you mean 'hopper'?",
        "bad.yaml:15: suites.c.benchmark: unknown benchmark 'gem'; did you mean 'gem",
        "bad.yaml:16: suites.d: lda is 3, less than the matrix's 9 rows",
    ):
        assert expected in errors
    assert not Path("results").exists()


@pytest.mark.parametrize(
    ("matrix", "more", "selection", "message"),
    [
        ("{size: []}", "", {}, "the list is empty"),
        ("{size: 4K}", "", {}, "write 4KiB for powers of 1024"),
        ("{size: 1.5}", "", {}, "expected a whole number, found 1.5"),
        ("{size: true}", "", {}, "expected a whole number"),
        ("{size: 1, alpha: 0}", "", {}, "must not be 0"),
        ("{size: {from: 9, to: 1}}", "", {}, "the range is empty"),
        ("{m: 1}", "", {}, "needs n and k, or size"),
        ("{size: 1, m: 2, n: 2, k: 2}", "", {}, "size has no effect"),
        ("{shape: [{m: 1, n: 1}], m: 2, k: 1}", "", {}, "axis 'shape' already sets m"),
        ("{size: 1}", "exclude: [{size: 1}]", {}, "no case is left"),
        ("{size: 1}", "exclude: [{m: 1}]", {}, "the matrix does not set 'm'"),
        ("{size: 1}", "precision: d", {}, "parameters go under 'matrix'"),
        ("{size: 1}", "enabled: no", {}, "no suite is enabled"),
        ("{size: 1}", "timeout: 1min", {"sets": ["defaults.min_time=90s"]}, "every case would time out"),
        ("{size: 1}", "", {"sets": ["suites.gg.timeout=1"]}, "unknown suite 'gg'; did you mean 'g'?"),
        ("{size: 1}", "", {"sets": ["size=2"]}, "expected suites.SUITE.KEY=VALUE"),
        ("{size: 1}", "", {"filters": ["g", "size=2"]}, "--filter size=2: matches no case"),
        ("{size: {from: 1, to: 1e9}, alpha: {from: 1, to: 1e15}}", "", {}, "past the limit of 1,000,000"),
    ],
)
def test_refusals(matrix, more, selection, message):
    assert message in refusal(gemm, matrix, more, **selection)


@pytest.mark.parametrize(
    ("text", "message"),
    [("c: {gg: {}}", "o.yaml:1: c.gg: unknown suite 'gg'"), ("cc: {g: {}}", "did you mean 'c'?")],
)
def test_an_override_that_would_do_nothing_is_refused(text, message):
    assert message in refusal(gemm, "{size: 1}", overrides=[str(write("o.yaml", text))])


def test_validate_tries_every_family():
    write("c.yaml", "suites: {g: {benchmark: ger, matrix: {size: 4, lda: 4}}}")
    write("families/gfx950.yaml", "c: {g: {matrix: {size: 8}}}")
    assert "(under family gfx950)" in runner("validate", "c.yaml", status=2).stderr


def test_filters_add_up():
    assert sizes(gemm("{size: [1, 2, 21, 3]}", filters=["size=2", "c/g/*size=3,*"])) == [2, 3]


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("c.yaml", codecs.BOM_UTF8 + CLEAN.replace("\n", "\r\n").encode()),
        ("c.YML", CLEAN.encode("utf-16")),
        ("c.yaml", CLEAN.replace("[4096, 1000000]", '["4096", 1e6]').replace("s, d", "S, Double").encode()),
        (
            "c.yaml",
            f"x-base: &b {{benchmark: GEMM}}\n{CLEAN.replace('benchmark: gemm', '<<: *b')}---\n".encode(),
        ),
        (
            "c.JSON",
            b'{\n\t"name": "caf\\u00e9", "description": "\\ud83d\\ude80", '
            b'"suites": {"gemm": {"benchmark": "gemm",'
            b'\r\n\t"matrix": {"size": [4096.0, 1e6], "precision": ["s", "d"], "transpose": "nt"}}}}',
        ),
    ],
)
def test_files_as_people_save_them(name, data):
    expected = cases(CLEAN, "clean.yaml")
    Path(name).write_bytes(data)
    assert plan(Selection([name])) == expected


BOMB = "x-0: &a0 [1, 1]\n" + "".join(f"x-{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("c.yaml", b"suites:\n\tg: 1", "c.yaml:2: YAML is indented with spaces"),
        ("c.json", b'{"a": 1,\n\n}', "c.json:1: JSON allows no trailing comma"),
        ("c.json", b'{\n// why\n"a": 1}', "c.json:2: JSON has no comments"),
        ("c.json", b'{"name": "a",\n"name": "b"}', "c.json:2: name: duplicate key"),
        ("c.yaml", b"\nname: caf\xe9", "c.yaml:2: not UTF-8"),
        ("c.yaml", b"", "expected a mapping, found nothing"),
        ("c.yaml", b"a: &a [*a]", "no anchor 'a' ends before this alias"),
        ("c.yaml", b"[" * 100_000, "nest"),
        ("c.yaml", b"[" * 40 + b"]" * 40, "nested deeper"),
        ("c.json", b"[" * 100_000, "nested deeper"),
        ("c.yaml", BOMB.encode(), "aliases expand past the limit"),
        ("c.json", b"[%s1]" % (b"1," * 500_000), "the file goes past the limit of 500,000 values"),
        ("c.yaml", b"#" * 2**24, "larger than the limit"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_unreadable_files_name_the_cause(name, data, message):
    Path(name).write_bytes(data)
    assert message in refusal(plan, Selection([name]))


def test_yaml_1_1_surprises_stay_text():
    assert read_document(write("v.yaml", "[1:5, no, 010, 2027-01-02]"), [])[0] == [
        "1:5",
        "no",
        "010",
        "2027-01-02",
    ]


def test_the_shipped_rocblas_config():
    def planned(family):
        return runner_json("plan", "rocblas", "--family", family)["cases"]

    suites = Counter(case["suite"] for case in planned("nvidia"))
    assert suites == {"gemm": 72, "gemv": 8, "ger": 4, "dot": 6, "gemm_ex": 24}
    assert planned("hopper") == planned("nvidia") != planned("gfx942") == planned("gfx94X-dcgpu")


@pytest.mark.parametrize("kind", ["config", "override"])
def test_published_schemas_are_current_and_accept_what_we_ship(kind):
    schema = json.loads((ROOT / f"schemas/{kind}.schema.json").read_text())
    assert schema == json.loads(runner("schema", kind).stdout), "run `make schemas`"
    jsonschema.Draft202012Validator.check_schema(schema)
    validator = jsonschema.Draft202012Validator(schema)
    for path in shipped_configs().values() if kind == "config" else (ROOT / "configs/families").iterdir():
        validator.validate(read_document(path, [])[0])
    assert not validator.is_valid({"suites": {"g": {"benchmark": "gemm", "timout": 1}}})
    assert kind != "config" or not validator.is_valid(
        {"suites": {"g": {"benchmark": "dot", "matrix": {"k": 1}}}}
    )


def test_every_shipped_config_is_valid():
    assert runner("validate", *shipped_configs()).stdout.startswith("Valid")
