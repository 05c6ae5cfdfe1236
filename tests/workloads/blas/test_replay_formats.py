"""Logs of hipBLASLt, cuBLAS and cuBLASLt, and problem files. The captures are of PyTorch 2.11 on an H100."""

from collections import Counter

import pytest
import yaml

from runner.errors import UsageError
from runner.programs import log
from runner.workloads.blas import replay
from runner.workloads.blas.replay import problems

from helpers.standins import CAPTURES
from support import write

HIPBLASLT = (
    "hipblaslt-bench --api_method c -m 96 -n 64 -k 32 --lda 32 --ldb 32 --ldc 96 --ldd 96 --stride_a 0 "
    "--alpha 1.000000 --beta 0.000000 --transA T --transB N --batch_count 1 --a_type bf16_r --b_type bf16_r "
    "--c_type bf16_r --d_type bf16_r --compute_type f32_r --activation_type none\n"
)
LT = (
    "[2031-04-05 12:00:01][cublasLt][7][Trace][cublasLtMatmul] "
    "A=0X1 Adesc=[type=R_16BF rows=32 cols=96 ld=32] "
    "B=0X2 Bdesc=[type=R_16BF rows=32 cols=64 ld=32] C=0X3 Cdesc=[type=R_16BF rows=96 cols=64 ld=96] D=0X3 "
    "Ddesc=[type=R_16BF rows=96 cols=64 ld=96] computeDesc=[computeType=COMPUTE_32F scaleType=R_32F "
    "transa=OP_T] beta=0 outOfPlace=0\n"
)
ROCBLAS = (
    "./rocblas-bench -f gemm_ex --transposeA T --transposeB N -m 96 -n 64 -k 32 --a_type bf16_r "
    "--b_type bf16_r --c_type bf16_r --d_type bf16_r --compute_type f32_r\n"
)
PROFILE = (
    "- {function: matmul, M: 96, N: 64, K: 32, lda: 32, alpha: 1.000000, "
    "transA: T, transB: N, batch_count: 1, "
    "bias_vector: false, a_type: bf16_r, b_type: bf16_r, c_type: bf16_r, "
    "compute_type: c_f32_r, call_count: 1}\n"
)
CASE = {"precision": "bf16", "transpose": "TN", "m": 96, "n": 64, "k": 32, "compute_type": "f32", "calls": 1}


def read(*texts):
    return replay.read([write(f"{index}.log", text) for index, text in enumerate(texts)])


def cases(*texts):
    suites = yaml.safe_load(read(*texts).config())["suites"]
    return [case for suite in suites.values() for case in suite["matrix"]["call"]]


FORMATS = {
    "hipblaslt bench": HIPBLASLT,
    "hipblaslt profile": PROFILE,
    "hipblaslt trace": LT.replace("cublasLtMatmul", "rocblaslt_matmul").replace("transa", "transA"),
    "hipblaslt problems": PROFILE.replace(", call_count: 1", ""),
    "typed by hand": "hipblaslt-bench -r bf16_r --transA T -m 96 -n 64 -k 32 --iters 10\n",
    "cublaslt": LT,
    "continued": ROCBLAS.replace(" -", " \\ \n  -"),
    "continued with prefixes": "".join(
        f"3: {line}\n" for line in ROCBLAS.replace(" -", " \\\n-").splitlines()
    ),
    "several layers": HIPBLASLT + PROFILE,
}


@pytest.mark.parametrize("text", FORMATS.values(), ids=FORMATS)
def test_every_format_gives_the_same_case(text):
    assert cases(text) == [CASE]


def test_a_continued_line_may_cross_the_end_of_a_block(monkeypatch):
    monkeypatch.setattr(log, "_BLOCK_CHARACTERS", 50)
    assert cases(FORMATS["continued"] * 3) == [CASE | {"calls": 3}]


def test_a_product_that_rocblas_passed_on_counts_once():
    assert cases(ROCBLAS, HIPBLASLT.replace("method c", "method cpp")) == [CASE]
    assert cases(ROCBLAS + HIPBLASLT) == [CASE | {"calls": 2}]


@pytest.mark.parametrize(
    "text",
    [
        ROCBLAS.replace("bf16", "f32").replace("\n", " --math_mode 1\n"),
        HIPBLASLT.replace("bf16", "f32").replace("compute_type f32", "compute_type xf32"),
        LT.replace("16BF", "32F").replace("COMPUTE_32F", "COMPUTE_32F_FAST_TF32"),
    ],
)
def test_tf32_is_not_f32(text):
    assert cases(text)[0]["precision"] == "tf32"


def test_a_row_major_product_is_the_transposed_one():
    rows = LT.replace("rows=32 cols=96 ld=32", "rows=32 cols=96 ld=96").replace("64 ld=32", "64 ld=64")
    rows = rows.replace("64 ld=96", "64 ld=64").replace("[type", "[order=ORDER_ROW type")
    assert cases(rows) == [CASE | {"transpose": "NT", "m": 64, "n": 96}]


def test_what_differs_from_the_log_is_counted():
    grouped, fused = HIPBLASLT.replace("-m", "--grouped_gemm -m", 1), HIPBLASLT.replace("none", "gelu")
    assert read(grouped + fused + HIPBLASLT[:200] + "\n" + LT[:200]).summary()[1:] == [
        "Left out 2: gemm_ex: the line is cut short",
        "Left out 1: gemm_ex: grouped GEMM has no built-in benchmark",
        "1 calls had a fused bias or activation, and are timed without it.",
    ]


def test_a_problem_file_is_expanded():
    write("sizes.yaml", "Sizes: &sizes\n  - {M: 8, N: [8, 16]}\n  - {scan: 4..12..8, M: -999, N: -999}\n")
    found = cases(
        """
        include: rocblas_common.yaml
        include: sizes.yaml
        Tests:
        - name: [one, two]
          function: [{ger: *single_double_precisions}]
          matrix_size: *sizes
          alpha_beta: [{alpha: 1}]
          lda: 0
        """
    )
    assert {(case["precision"], case["m"], case["n"], case["calls"]) for case in found} == {
        (precision, m, n, 1) for precision in ("f32", "f64") for m, n in ((8, 8), (8, 16), (4, 4), (12, 12))
    }


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Tests:\n- {function: gemm, precision: *rot_precisions}", "copy rocblas_common.yaml beside"),
        ("include: absent.yaml\nTests: []", "absent.yaml: No such file"),
        ("include: 0.log\nTests: []", "include itself"),
        ("Tests: 3", "expected a list of problems"),
        ("Tests:\n- {function: gemm, M: 1..999999999, N: 1..999999999}", "more than the limit"),
        ("Tests:\n- {function: gemm, sizes: [{M: 1..9999, N: 1..9999}]}", "more than the limit"),
    ],
)
def test_a_bad_problem_file_is_refused(text, message, monkeypatch):
    monkeypatch.setattr(problems, "MAX_PROBLEMS", 100)
    with pytest.raises(UsageError, match=message):
        read(text)


def test_a_transformers_log_gives_the_products_that_pytorch_counted():
    products = Counter()
    for case in cases((CAPTURES / "cublaslt_transformer.txt").read_text()):
        products[case["precision"], case["n"], case["k"], case["m"]] += case["calls"]
    # One training step of two layers, as a TorchDispatchMode saw it: each left operand, then the columns.
    assert products == {
        **{("f32", 192, 64, 192): 4, ("f32", 192, 192, 64): 6, ("f32", 64, 192, 192): 2},
        **{("bf16", 1536, 512, columns): 4 for columns in (512, 2048)},
        **{("bf16", 1536, 512, 1536): 2, ("bf16", 1536, 2048, 512): 4, ("bf16", 1536, 1536, 512): 3},
        **{("bf16", 512, 1536, 2048): 2, ("bf16", 2048, 1536, 512): 2, ("bf16", 512, 1536, 512): 2},
        **{("bf16", 1536, 512, 1000): 1, ("bf16", 1000, 1536, 512): 1, ("bf16", 1536, 1000, 512): 1},
    }


def test_both_of_cublas_logs_together_count_each_call_once(monkeypatch):
    classic, lt = ((CAPTURES / f"{name}_kinds.txt").read_text() for name in ("cublas", "cublaslt"))
    alone = cases(classic)
    assert [case["precision"] for case in alone[:5]] == ["f32", "f64", "f32_c", "tf32", "f32"]
    assert {"precision": "f32", "transpose": "T", "m": 200, "n": 300, "calls": 1} in alone
    both = cases(classic, lt)
    assert [case["calls"] for case in both] == [1] * 14  # twelve products and two dots
    assert [(case["m"], case["beta"]) for case in both if "beta" in case] == [(24, 0.5)]
    monkeypatch.setattr(log, "_BLOCK_CHARACTERS", 700)
    ranks = "".join(f"[1,{rank}]<stdout>:{line}\n" for line in classic.splitlines() for rank in (0, 1))
    assert cases(ranks) == [case | {"calls": 2} for case in alone]


SGEMM = "rocblas-bench -f gemm -r s -m 96 -n 64 -k 32"
SGEMM_CASE = {"precision": "f32", "transpose": "NN", "m": 96, "n": 64, "k": 32, "calls": 1}


@pytest.mark.parametrize(
    ("script", "calls"),
    [
        (f"{SGEMM} | tail -n 2", 1),
        (f"{SGEMM} > log 2>&1 && grep -m 1 gflops log", 1),
        (f"{SGEMM}  # -m 128 was slower\n# {SGEMM} -r d", 1),
        (f"root@node:~# {SGEMM}; {SGEMM}", 2),
        ("\"$BIN/rocblas-bench\" -f gemm -r s -m '96' -n 64 -k 32", 1),
        (SGEMM.replace(" -r s", ""), 1),
        (f"     12 ./{SGEMM}\n      3 ./{SGEMM} --lda 96", 15),
    ],
)
def test_commands_as_people_type_and_count_them(script, calls):
    assert cases(f"{script}\n") == [SGEMM_CASE | {"calls": calls}]


def test_a_batch_whose_strides_were_left_to_hipblaslt_bench():
    (case,) = cases(HIPBLASLT.replace("--batch_count 1", "--stride_c 0 --batch_count 8"))
    assert case == CASE | {"batch_count": 8}
