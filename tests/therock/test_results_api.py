"""TheRock's results API: names, payloads and last-known-good scores. The server is a stand-in."""

import json
from collections import Counter
from dataclasses import replace
from urllib.parse import parse_qs, urlsplit

import jsonschema
import pytest

from runner import families
from runner.config.load import shipped_configs
from runner.model import Metric, Verdict
from runner.spec import registry
from runner.therock import results_api, scores
from runner.upload.targets import configured
from runner.workflow.selection import Planner, Selection
from runner.workloads.blas.calls import FUNCTIONS

from helpers.nights import result_of, run_of
from helpers.therock import PAYLOAD_SCHEMA
from helpers.therock import config as therock_config
from support import capture, runner_json, write

_METRICS = (
    Metric("gflops", 100.0, "GFLOP/s", "higher"),
    Metric("time", 2000.0, "us", "lower"),
    Metric("average_busbw", 50.0, "GB/s", "higher"),
)


def results_of(config, family="gfx942"):
    cases = Planner(Selection([str(config)])).cases(families.chain(family))
    return [result_of(c.id, workload=c.workload, params=c.params, metrics=_METRICS) for c in cases]


def names(results):
    return [(score.test, score.name) for result in results for score in results_api.scores_of(result)]


def validate(payload):
    jsonschema.validate(payload, PAYLOAD_SCHEMA)


def test_our_payload_schema_has_the_rules_of_the_captured_one():
    def rules(schema):
        notes = ("$schema", "title", "description")
        kept = {
            k: v for k, v in schema.items() if k not in notes and (k, v) != ("additionalProperties", True)
        }
        return {key: rules(value) if isinstance(value, dict) else value for key, value in kept.items()}

    assert rules(json.loads(capture("therock/payload_schema.json").read_text())) == PAYLOAD_SCHEMA


def test_rocblas_names_are_therocks_with_the_precision():
    ours = names(results_of("rocblas", "gfx90a"))
    assert len(set(ours)) == 114
    assert set(ours) >= {
        ("rocblas", name)
        for name in (
            "gemm_s_NT_2047_2047_2047_1_2047_0_2047_2047",
            "gemv_d_N_1000_1000_1_1000_1_0_1",
            "gemv_s_T_10001_10001_1_10002_1_0_1",
            "ger_s_1000_1000_1_1000_1_1",
            "dot_d_1000_1_1_0",
            "gemm_hpa_hgemm_h_s_NT_2047_2047_2047_1_2047_0_2047_2047_2047_bc1",
        )
    }


def test_its_own_config_gives_the_same_names():
    ours = names(results_of("rocblas", "gfx90a"))
    theirs = Planner(Selection([str(capture("therock/rocblas.json"))])).cases(())
    assert set(names(result_of(c.id, workload=c.workload, params=c.params) for c in theirs)) == set(ours)


@pytest.mark.parametrize(
    ("test", "examples"),
    [
        ("rccl", ["all_reduce_perf_float_sum"]),
        (
            "rocfft",
            [
                "rider_length=100_100_100_t_2_o_b_10_N_20_gflops",
                "rider_length=336_336_56_double_o_b_10_N_20_time",
                "rider_length=60_b_1024_N_20_time",
            ],
        ),
        (
            "hipblaslt",
            [
                "gemm_N_N_1024_80_77_1_1024_78848_0_77_6160_1024_81920_1024_81920_f16_r_f32_r_none_16",
                "gemm_N_T_4096_77_40_1_4096_163840_0_77_3080_4096_315392_4096_315392_f16_r_f32_r_none_16",
                "gemm_N_T_256_77_160_1_256_40960_0_160_25600_256_19712_256_19712_f16_r_f32_r_none_16",
            ],
        ),
    ],
)
def test_names_of_its_other_tests(test, examples):
    results = results_of(capture(f"therock/{test}.json"))
    found = Counter(names(results))
    assert {(test, name) for name in examples} <= set(found) and max(found.values()) == 1
    validate(next(results_api.payloads(run_of(results), {})))


@pytest.mark.parametrize(
    ("test", "example"),
    [
        ("rocblas", "gemv_d_T_301_60_1_304_1_0_1"),
        ("rccl", "reduce_perf_half_max_2097152_8388608_step_factor=4"),
        ("rocfft", "rider_length=20_30_40_t_3_o_b_10_N_20_gflops"),
        ("rocfft", "rider_length=48_12_double_o_b_10_N_20_time"),
        ("hipblaslt", "gemm_N_N_96_24_56_1_96_5376_0_56_1344_96_2304_96_2304_f16_r_f32_r_none_4"),
        ("hipblaslt", "gemm_N_T_64_8_48_1_64_3072_0_48_2304_64_512_64_512_f16_r_f32_r_none_2"),
    ],
)
def test_names_from_synthetic_configs(test, example):
    results = results_of(therock_config(test))
    found = Counter(names(results))
    assert (test, example) in found and max(found.values()) == 1
    validate(next(results_api.payloads(run_of(results), {})))


def test_cases_that_differ_never_share_a_name():
    config = """
        suites:
          a:
            benchmark: gemm
            matrix: {size: 64, precision: [s, bf16, tf32], cache: [warm, cold], beta: [0, 0.5]}
          b: {benchmark: gemm_strided_batched, matrix: {size: 64, batch_count: [2, 3]}}
          c: {benchmark: trsm, matrix: {size: 64, side: [L, R], uplo: [U, L]}}
          d: {benchmark: axpy, matrix: {n: 64, precision: [s, c]}}
    """
    results = results_of(write("more.yaml", config))
    assert len(set(names(results))) == len(results) == 20


# Two values of each parameter that is neither a size nor a choice.
_PAIRS = {
    **dict.fromkeys(("alpha", "beta"), (2, 3)),
    **dict.fromkeys(("lda", "ldb", "ldc", "ldd"), (128, 256)),
    **dict.fromkeys(("stride_a", "stride_b", "stride_c"), (8192, 16384)),
    **dict.fromkeys(("compute_type", "output_type"), ("f16", "f32")),
    "out_of_place": (False, True),
    "flags": (["--one"], ["--other"]),
    "activation_type": ("relu", "gelu"),
    "length": ("64", "8x8"),
    "collective": ("all_reduce", "alltoall"),
    "datatype": ("float", "half"),
}
_SAME_WORK = {"size", "impl", "calls", "iterations", "cold_iterations", "verify", "check"}


@pytest.mark.parametrize("workload", [*FUNCTIONS, "hipblaslt-bench", "rocfft-bench", "rccl-tests"])
def test_every_parameter_of_the_work_reaches_the_name(workload):
    declared = registry.workloads()[workload]
    base = {key: 64 for key in ("m", "n", "k", "length") if key in declared.params} | declared.defaults
    base |= {"precision": "f16"} if workload.endswith("_ex") else {}
    for key in declared.params.keys() - _SAME_WORK:
        values = _PAIRS.get(key) or declared.params[key].get("enum") or (4, 8)
        results = [
            result_of("c/s", workload=workload, params=base | {key: value}, metrics=_METRICS)
            for value in values
        ]
        assert len(set(found := names(results))) == len(found) >= 2, key


def test_hipblaslt_names_hold_the_layout_that_ran():
    matrix = "{m: 8, n: 4, k: 6, transpose: NT, ldd: 16}"
    (result,) = results_of(write("lt.yaml", f"suites: {{a: {{tool: hipblaslt-bench, matrix: {matrix}}}}}"))
    assert names([replace(result, method={"initialization": "hpl"})]) == [
        ("hipblaslt", "gemm_N_T_8_4_6_1_8_48_0_4_24_8_32_16_64_f16_r_f32_r_none_1_initialization=hpl")
    ]


def test_only_sound_library_figures_pass():
    good = results_of("rocblas")[0]
    slow = replace(good, metrics=(replace(_METRICS[0], verdict=Verdict("regressed")),))
    failed = replace(good, status="timeout", reason="hung", metrics=())
    left_out = [replace(good, status="skipped"), replace(good, params={**good.params, "impl": "tuned"})]
    first, second = results_api.payloads(
        run_of([good, slow, failed, *left_out, replace(good, device="GPU-2")]), {}
    )
    validate(first)
    assert [entry["test_result"] for entry in first["results"]] == ["PASS", "FAIL", "FAIL"]
    assert first["results"][0]["test_metrics"] == [{"score": 100, "unit": "rocblas-Gflops", "flag": "H"}]
    assert len(second["results"]) == 1


def listing(scores, page=2):
    """Serves scores by sub-test name, in shorter pages than are asked for."""
    rows = [
        {
            "test_config": {"test_name": "rocblas", "sub_test_name": name},
            "test_metrics": [{"lkg_score": score}],
        }
        for name, score in scores.items()
    ]

    def answer(request):
        skip = int(parse_qs(urlsplit(request.path).query).get("skip", [0])[0])
        return 200, {}, json.dumps({"results": rows[skip : skip + page]})

    return answer


def test_last_known_good_scores_are_paged_and_shared_names_ignored(serve):
    scores = {f"other_{n}": 1 for n in range(4)} | {"dot_1000_1_1_0": 1e6, "dot_d_1000_1_1_0": 1e6}
    server = serve("BENCHMARK_DB_URL", otherwise=listing(scores))
    write("rocm/.info/version", "7.1.0\n")
    flags = ("--family=cpu", "--filter=dot/n=1000,*", "--baseline=therock", "--upload")
    document = runner_json("run", "rocblas", *flags, env={"ROCM_PATH": "rocm"}, status=3)
    single, double = (result["metrics"][0]["verdict"] for result in document["results"])
    assert (single["outcome"], double["outcome"], double["baseline"]) == ("new", "regressed", 1e6)
    query = "/api/v1/rock-ci-results?skip={}&limit=600&rocm_version=7.1.0&rocblas&lkg_score=true"
    assert [request.path for request in server.requests[:-1]] == [query.format(skip) for skip in (0, 2, 4, 6)]
    validate(json.loads(server.requests[-1].body))


@pytest.mark.parametrize("answer", [500, "stall", (200, {}, "<html>"), (200, {}, '{"results": [1]}')])
def test_without_its_scores_the_history_stands_in(serve, answer):
    target = configured({"BENCHMARK_DB_URL": serve(None, otherwise=answer).url})["therock"]
    found, (note,) = scores.fetch(target, run_of(results_of("rocblas")[:1]), 0.3)
    assert not found and "the history stands in" in note


def test_a_server_that_does_not_page_and_scores_that_are_none(serve):
    results = results_of("rocblas")[:4]
    answer = listing(
        dict(zip((name for _, name in names(results)), (5, 0, None, "nan"), strict=True)), page=9
    )
    server = serve(None, otherwise=lambda request: answer(replace(request, path="/")))
    target = configured({"BENCHMARK_DB_URL": server.url})["therock"]
    assert scores.fetch(target, run_of(results), 20)[0] == {results[0].id: 5}


@pytest.mark.parametrize("config", shipped_configs())
def test_every_shipped_config_makes_a_payload(config):
    results = results_of(config)
    failed = [replace(result, status="failed", reason="no", metrics=()) for result in results]
    for each in (results, failed):
        validate(next(results_api.payloads(run_of(each), {})))


@pytest.mark.parametrize("config", shipped_configs())
def test_every_shipped_case_has_a_name_of_its_own(config):
    found = names(results_of(config))
    assert found and [name for name, count in Counter(found).items() if count > 1] == []
