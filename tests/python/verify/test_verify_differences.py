"""What `wootz verify` takes for the same result."""

import numpy as np
import pytest

from wootz._verify.difference import Difference
from wootz._verify.values import TensorList


def floats(*values):
    return np.array(values, np.float32)


def list_of(*items, dtype=np.float32):
    return TensorList(np.dtype(dtype), None, items)


@pytest.mark.parametrize(
    ("actual", "expected"),
    [
        (floats(100, 0.001), floats(100, 0)),
        (floats(np.nan, np.inf, -0.0, 1e-39), floats(np.nan, np.inf, 0, 0)),
        (floats(), floats()),
        (list_of(floats(0), None, floats(1)), list_of(None, floats(0, 0), floats(1))),
    ],
)
def test_these_are_alike(actual, expected):
    assert Difference(actual, expected).is_allowed


@pytest.mark.parametrize(
    ("actual", "expected", "said"),
    [
        (floats(1, 1.001), floats(1, 1), "is 1.001 at [1], and on stock 1.0"),
        (floats(1e-20), floats(1.01e-20), "is 1e-20 at [0]"),
        (floats(np.inf, 2), floats(np.inf, 1), "is 2.0 at [1]"),
        (floats(1, np.nan), floats(1, 1), "is nan at [1], and on stock 1.0; 1 of 2 elements differ"),
        (floats(0), floats(np.nan), "on stock nan"),
        (floats(np.inf), floats(-np.inf), "on stock -inf"),
        (floats(np.nan), floats(np.inf), "on stock inf"),
        (np.array(2**60 + 1), np.array(2**60), f"is {2**60 + 1}, and"),
        (np.array([True]), np.array([False]), "is True at [0]"),
        (floats(1, 1), floats(1), "is float32[2], and on stock float32[1]"),
        (list_of(floats(1)), list_of(None), "is a list of 1 items"),
        (list_of(None), list_of(floats(1)), "is 0.0 at [0], and on stock 1.0"),
    ],
)
def test_these_differ_however_exact_the_other_answers_are(actual, expected, said):
    difference = Difference(actual, expected)
    difference.allow_for(expected)
    assert not difference.is_allowed
    assert said in str(difference)


def test_a_new_weight_is_judged_by_its_change():
    actual, expected = floats(1.00101), floats(1.001)
    assert Difference(actual, expected).is_allowed
    assert not Difference(actual, expected, replaced=floats(1)).is_allowed


@pytest.mark.parametrize(
    ("actual", "variation", "is_allowed"),
    [
        (floats(1.07, 1), floats(1, 1.01), True),
        (floats(1.09, 1), floats(1, 1.01), False),
        (floats(2, 1), floats(np.nan, np.inf), False),
        (floats(np.nan, 1), floats(np.nan, 1), True),
        (floats(np.nan, 1), floats(1, np.nan), False),
        (np.array([0, 1]), np.array([2, 1]), True),
        (np.array([0, 1]), np.array([1, 2]), False),
    ],
)
def test_another_right_answer_allows_so_much(actual, variation, is_allowed):
    difference = Difference(actual, np.ones_like(actual))
    difference.allow_for(variation)
    assert difference.is_allowed == is_allowed


@pytest.mark.parametrize(
    "items",
    [
        list_of(),
        list_of(floats(1, 2), None, floats(3, 4)),
        list_of(np.array(True), np.array([[False]]), dtype=bool),
    ],
)
def test_a_list_survives_packing(items):
    again = TensorList.unpack(*items.pack())
    assert repr(again.items) == repr(list(items.items))


def test_another_right_answer_counts_where_it_moves_a_weight_by_few_roundings():
    """As with a tiny learning rate: the change is a few units in the last place of the weight."""
    difference = Difference(floats(1 + 1e-6), floats(1), replaced=floats(1 - 5e-6))
    assert not difference.is_allowed
    difference.allow_for(floats(1 + 2e-6))
    assert difference.is_allowed
