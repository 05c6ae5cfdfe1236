"""`--filter` on number formats, which each tool spells in its own way."""

import pytest

from runner.errors import UsageError
from runner.workflow.placement import plan
from runner.workflow.selection import Selection

from helpers import standins

SUITES = {
    "builtin": {"benchmark": "gemm", "matrix": {"size": 8, "precision": ["h", "s"]}},
    "rocblas": {"tool": "rocblas-bench", "matrix": {"function": "syrk", "precision": ["h", "s", "bf16"]}},
    "hipblaslt": {"tool": "hipblaslt-bench", "matrix": {"m": 8, "n": 8, "k": 8, "precision": ["f16", "f32"]}},
    "fft": {"benchmark": "fft", "matrix": {"length": 8, "precision": ["f16", "f32"]}},
    "nccl": {"tool": "nccl-tests", "matrix": {"datatype": ["half", "float"]}},
    "mine": {"command": ["true"], "matrix": {"precision": ["FP16", "float32", "hybrid"]}},
}


def selected(*filters):
    return plan(Selection([str(standins.config(**SUITES))], filters=filters))


@pytest.mark.parametrize(
    "glob", ["precision=f16", "precision=h", "PRECISION=Half", "precision=f32", "precision=single"]
)
def test_a_format_matches_one_case_of_every_tool(glob):
    assert [case.suite for case in selected(glob)] == list(SUITES)


def test_the_formats_are_told_apart():
    assert len(selected("precision=f16", "precision=f32")) == 2 * len(SUITES)
    assert [case.id for case in selected("precision=bf16")] == ["c/rocblas/function=syrk,precision=bf16_r"]
    assert [case.id for case in selected("precision=hybrid")] == ["c/mine/precision=hybrid"]
    with pytest.raises(UsageError, match="precision=f64: matches no case"):
        selected("precision=f16", "precision=f64")


def test_a_glob_over_the_id_matches_in_either_spelling():
    assert len(selected("rocblas/*precision=f16")) == len(selected("rocblas/*precision=h")) == 1


def test_the_operands_type_is_the_precision_of_an_ex_routine():
    suite = {"tool": "rocblas-bench", "matrix": {"function": "gemm_ex", "a_type": ["f16_r", "f32_r"]}}
    for name, letter in (("f16", "h"), ("f32", "s")):
        cases = plan(Selection([str(standins.config(ex=suite))], filters=[f"precision={name}"]))
        assert [case.params["a_type"] for case in cases] == [letter]
