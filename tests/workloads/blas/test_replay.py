"""The logs here are synthetic, laid out as rocBLAS's logging code writes them."""

from pathlib import Path

import pytest
import yaml

from runner.config import document
from runner.errors import UsageError
from runner.workloads.blas import replay
from runner.workloads.blas.replay import log

from support import runner, runner_json, write

SGEMM = (
    "./rocblas-bench -f gemm -r f32_r --transposeA N --transposeB T -m 64 -n 48 -k 32 "
    "--alpha {alpha} --lda 64 --ldb 50 --beta {beta} --ldc 64\n"
)
BENCH = """\
epoch 1: loss 0.3
./rocblas-bench -f gemm_strided_batched_ex --transposeA T --transposeB N -m 128 -n 96 -k 64 --alpha 0.125 \
--a_type f16_r --lda 1024 --stride_a 64 --b_type f16_r --ldb 64 --stride_b 6144 --beta 0 --c_type f16_r \
--ldc 128 --stride_c 12288 --d_type f16_r --ldd 128 --stride_d 12288 --batch_count 16 --compute_type f32_r \
--algo 0 --solution_index 0 --flags 0 --atomics_not_allowed
[1,0]<stderr>:./rocblas-bench -f trsm -r f64_c --side R --uplo L --transposeA C --diag N -m 30 -n 20 \
--alpha 1 --alphai 0.5 --lda 20 --ldb 32
./rocblas-bench -f scal --a_type f64_r --b_type f64_r -n 1000 --alpha -0.25 --incx 2
./rocblas-bench -f geru -r f32_c -m 5 -n 6 --alpha -1 --incx -1 --incy 1 --lda 5
./rocblas-bench --api 1 -f nrm2 -r f32_c -n 77 --incx 1
"""
PROFILE = """\
- { rocblas_function: "rocblas_gemm_strided_batched_ex", atomics_mode: atomics_allowed, a_type: "f16_r", \
b_type: "f16_r", c_type: "f16_r", d_type: "f16_r", compute_type: "f32_r", transA: 'T', transB: 'N', M: 128, \
N: 96, K: 64, alpha: 2.0, lda: 1024, stride_a: 64, ldb: 64, stride_b: 6144, beta: 0.0, ldc: 128, \
stride_c: 12288, ldd: 128, stride_d: 12288, batch_count: 16, algo: 0, solution_index: 0, flags: none, \
call_count: 1 }
- { rocblas_function: "rocblas_ztrsm", side: 'R', uplo: 'L', transA: 'C', diag: 'N', m: 30, n: 20, alpha: 2, \
lda: 20, ldb: 32, call_count: 1 }
- { rocblas_function: "rocblas_dscal", N: 1000, incx: 2, call_count: 1 }
- { rocblas_function: "rocblas_cgeru", M: 5, N: 6, alpha: -1.0, incx: -1, incy: 1, lda: 5, call_count: 1 }
- { rocblas_function: "rocblas_scnrm2_64", N: 77, incx: 1, call_count: 1 }
"""
CASES = {
    "gemm_strided_batched_ex": {
        **{"precision": "f16", "transpose": "TN", "m": 128, "n": 96, "k": 64, "lda": 1024, "stride_a": 64},
        **{"batch_count": 16, "compute_type": "f32", "alpha": 2},
    },
    "trsm": {
        **{"precision": "f64_c", "transpose": "C", "m": 30, "n": 20, "ldb": 32},
        **{"side": "R", "uplo": "L", "alpha": 2},
    },
    "scal": {"precision": "f64", "n": 1000, "incx": 2},
    "ger": {"precision": "f32_c", "m": 5, "n": 6, "alpha": 2},
    "nrm2": {"precision": "f32_c", "n": 77},
}


def cases_of(*texts):
    paths = [Path(f"{index}.log") for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    suites = yaml.safe_load(replay.read(paths).config())["suites"]
    return {name: suite["matrix"]["call"] for name, suite in suites.items()}


def weighted(calls):
    return {name: [params | {"calls": calls}] for name, params in CASES.items()}


@pytest.mark.parametrize("text", [BENCH, PROFILE], ids=["bench", "profile"])
@pytest.mark.parametrize(
    "saved",
    [
        str.encode,
        lambda text: text.replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: b"caf\xe9 \x00\n" + text.upper().rstrip().encode(),
        lambda text: text.replace(" ", " \t").encode(),
    ],
)
def test_both_logs_give_the_same_cases_however_they_were_saved(text, saved):
    assert cases_of(saved(text)) == weighted(1)


def test_counts_add_up_across_files_but_not_across_layers_in_one():
    assert cases_of(BENCH * 2, PROFILE.replace("call_count: 1", "call_count: 40")) == weighted(42)
    assert cases_of(BENCH + PROFILE) == weighted(1)
    assert "Left out 5: profile lines" in replay.read([Path("0.log")]).summary()[1]


def test_other_routines_can_go_to_rocblas_bench():
    line = "./rocblas-bench -f syrk -r f32_r --uplo L --transposeA T -n 8 -k 4 --alpha -1 --lda 4 --ldc 8\n"
    done = runner(
        "replay", write("a.log", line * 3 + line.replace("-k 4", "-k 4}")), "--all", "--output=a.yaml"
    )
    assert "3 of 4" in done.stderr and "damaged" in done.stderr
    command = runner("plan", "a.yaml", "--backend=native", "--format=commands").stdout
    for words in (
        "syrk",
        "--precision s",
        "--uplo L",
        "--transposeA T",
        "-n 8",
        "-k 4",
        "--alpha -1",
        "--ldc 8",
    ):
        assert words in command
    assert "calls" not in command


@pytest.mark.parametrize("damage", ["--lda 4-ldc", "--calls 3", "--algo null", "--transposeA -1", "-r f32_"])
def test_a_damaged_line_does_not_spoil_the_config(damage):
    line = "./rocblas-bench -f syrk -r f32_r -n 8 -k 4"
    found = replay.read([write("a.log", f"{line}\n{line} {damage}\n")], pass_on=True)
    assert (found.passed_on.total(), found.left_out.total()) == (1, 1)


def test_calls_merge_unless_a_scalar_changes_the_work():
    alphas = ["0.3", "-1", "1.5", "1e-07", "-12", "10", "nan", "0.001"]
    lines = [SGEMM.format(alpha=alpha, beta=0) for alpha in alphas]
    lines += [SGEMM.format(alpha=1, beta=beta) for beta in (0, 1, 1, 3, -0.1, 17)]
    found = [
        (case.get("alpha"), case.get("beta"), case["calls"]) for case in cases_of("".join(lines))["gemm"]
    ]
    assert found == [(2, None, 8), (None, 0.5, 3), (None, 1, 2), (None, None, 1)]


def test_what_cannot_be_replayed_is_counted_with_its_reason():
    good = SGEMM.format(alpha=1, beta=0)
    bad = {
        "syrk: no built-in benchmark": "./rocblas-bench -f syrk -r f32_r -n 4 -k 4\n",
        "gemm: a size is 0": good.replace("-k 32", "-k 0"),
        "gemm: alpha is 0": SGEMM.format(alpha=0, beta=1),
        "gemm: lda is 6, less than": good.replace("--lda 64", "--lda 6"),
        "gemm: m: expected a whole number": good.replace("-m 64", "-m 6x"),
        "scal: operands of mixed types": "./rocblas-bench -f scal --a_type f32_c --b_type f32_r -n 4\n",
        "gemm: the line lacks": good[:70],
    }
    done = runner("replay", write("a.log", good + "".join(bad.values())))
    assert "1 of 8 logged calls, as 1 cases" in done.stderr
    for reason in bad:
        assert f"Left out 1: {reason}" in done.stderr
    assert "syrk" in yaml.safe_load(done.stdout)["description"]


def test_a_torn_profile_line_gives_no_wrong_count():
    torn = '- { rocblas_function: "rocblas_sdot", N: 10, incx: 1, incy: 1, call_count: 12'
    assert cases_of(PROFILE + torn) == weighted(1)


def test_top_keeps_what_takes_the_time():
    large = SGEMM.format(alpha=1, beta=0).replace("-k 32", "-k 9000000")
    done = runner("replay", write("a.log", large + BENCH * 3), "--top", 1)
    assert [case["k"] for case in yaml.safe_load(done.stdout)["suites"]["gemm"]["matrix"]["call"]] == [
        9000000
    ]
    assert "Left out 15: not among the 1 heaviest" in done.stderr


def test_the_config_runs_and_its_weights_stay_out_of_the_ids():
    write("app.log", SGEMM.format(alpha=1, beta=0) * 5 + BENCH)
    runner("replay", "app.log", "--output", "app.yaml")
    results = runner_json("run", "app.yaml", "--backend=cpu", "--set=defaults.max_time=0.01")["results"]
    assert [result["status"] for result in results] == ["passed", "skipped", *["passed"] * 4]
    assert results[0]["id"] == "app/gemm/k=32,ldb=50,m=64,n=48,precision=f32,transpose=NT"
    assert results[0]["params"]["calls"] == 5


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.log"], "absent.log: No such file"),
        (["trace.log"], "ROCBLAS_LAYER=2"),
        (["syrk.log"], "none of the logged calls"),
        (["good.log", "--output", "good.log"], "already exists"),
        (["good.log", "--output", "a.json"], "name it a.yaml"),
        (["good.log", "--top", "0"], "at least 1"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_lost(arguments, message):
    write("good.log", BENCH)
    write("trace.log", "rocblas_sgemm,N,N,4,4,4,1,0x7f00,4,0x7f01,4,0,0x7f02,4\n")
    write("syrk.log", "./rocblas-bench -f syrk -r f32_r -n 4 -k 4\n")
    assert message in runner("replay", *arguments, status=2).stderr
    assert Path("good.log").read_text() == BENCH


def test_no_config_is_written_that_is_too_large_to_load(monkeypatch):
    found = replay.read([write("a.log", BENCH)])
    path = write("a.yaml", found.config())
    for module in (replay, document):
        monkeypatch.setattr(module, "MAX_VALUES", 60)
    document.read_document(path, [])
    found.config()
    for module in (replay, document):
        monkeypatch.setattr(module, "MAX_VALUES", 59)
    for attempt in (found.config, lambda: document.read_document(path, [])):
        with pytest.raises(UsageError):
            attempt()


def test_too_many_different_calls_are_refused(monkeypatch):
    monkeypatch.setattr(log, "MAX_DISTINCT_CALLS", 4)
    with pytest.raises(UsageError, match="limit of 4 different calls"):
        cases_of(BENCH)
