"""The comparison of an output with its reference, and its default tolerances."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runner.errors import CaseFailed
from runner.workloads.python import compare as comparing
from runner.workloads.python.arrays import Array


def compare(actual, expected, rtol=None, atol=None):
    return comparing.compare("output", Array(actual), Array(expected), rtol, atol)


def normal(*shape):
    return np.random.default_rng(0).standard_normal(shape)


@given(
    st.sampled_from(["float16", "float32", "float64", "complex64"]),
    st.sampled_from([(1,), (500,), (7, 5), (9, 64), (2, 3, 40)]),
    st.sampled_from([1e-4, 1, 1e3]),
    st.integers(0, 10**6),
)
def test_rounding_passes_but_zeros_and_one_wrong_entry_fail_at_any_scale(dtype, shape, scale, position):
    expected = scale * normal(*shape)
    actual = expected.astype(dtype)
    assert compare(actual, expected).entries == expected.size
    with pytest.raises(CaseFailed):
        compare(np.zeros_like(actual), expected)
    place = np.unravel_index(position % actual.size, shape)
    actual[place] += 0.05 * scale
    with pytest.raises(CaseFailed, match=rf"output\[{', '.join(map(str, place))}\] is .* 1 of "):
        compare(actual, expected)


def test_a_long_sum_in_float32_passes():
    a, b = normal(2, 64, 8192).astype("float32")
    assert 0 < compare(a @ b.T, a.astype(float) @ b.T.astype(float)).worst_share < 0.5


def test_a_huge_entry_does_not_hide_an_error_in_a_small_one():
    expected = np.array([1e12, *[1] * 999], "float32")
    with pytest.raises(CaseFailed, match=r"output\[999\] is 1.5, and the reference has 1 "):
        compare(np.array([*expected[:-1], 1.5], "float32"), expected)


def test_the_worst_entry_is_named_whichever_chunk_holds_it(monkeypatch):
    monkeypatch.setattr(comparing, "_CHUNK", 100)
    actual = np.ones((11, 40))
    actual[0, 1], actual[10, 39], actual[6, 0] = 2, 9, 3
    with pytest.raises(CaseFailed, match=r"output\[10, 39\] is 9, .* 3 of 440 entries are wrong"):
        compare(actual, np.ones((11, 40)))


@pytest.mark.parametrize(
    ("actual", "expected"), [(np.nan, 1), (np.nan, np.nan), (np.inf, 1), (1, np.inf), (np.inf, -np.inf)]
)
def test_values_that_are_not_finite_fail(actual, expected):
    with pytest.raises(CaseFailed, match=r"output\[1\]"):
        compare(np.array([1.0, actual]), np.array([1.0, expected]), rtol=0.5, atol=10)


def test_equal_infinities_pass_and_widen_no_tolerance():
    assert compare(np.array([-np.inf, 1]), np.array([-np.inf, 1])).worst_share == 0
    with pytest.raises(CaseFailed):
        compare(np.array([-np.inf, 2]), np.array([-np.inf, 1]))


def test_integers_must_be_equal_however_large():
    with pytest.raises(CaseFailed, match=str(2**60 + 1)):
        compare(np.array([2**60 + 1]), np.array([2**60]))
    assert compare(np.array([5], "uint8"), np.array([6], "uint8"), atol=1).worst_share == 1


def test_shapes_are_not_broadcast():
    with pytest.raises(CaseFailed, match=r"has the shape \(4, 1\), and the reference has \(4,\)"):
        compare(np.ones((4, 1)), np.ones(4))


def test_given_tolerances_replace_the_defaults():
    expected = normal(100)
    assert not compare(expected * 1.01, expected, rtol=0.02).accepts_zeros
    assert compare(expected * 1.01, expected, atol=10).accepts_zeros
    with pytest.raises(CaseFailed):
        compare(np.nextafter(expected, 9), expected, rtol=0)
