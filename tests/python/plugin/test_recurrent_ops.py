"""The recurrent ops as ops. The tests of the Keras hooks check their numbers."""

import numpy as np
import pytest
import tensorflow as tf
from oracle import assert_close, floats, watch
from tensorflow.python.framework import op_def_library

ABSENT = np.float32([])
INPUTS = {
    "x": floats(2, 1, 3),
    "kernel": floats(3, 5),
    "recurrent_kernel": floats(5, 5),
    "input_bias": floats(5),
    "recurrent_bias": ABSENT,
    "h0": floats(2, 5),
    "c0": ABSENT,
    "mask": np.zeros(0, bool),
    "input_dropout": ABSENT,
    "recurrent_dropout": ABSENT,
}
OPTIONS = {"cell": "simple", "activation": "tanh", "recurrent_activation": "linear"}
OPTIONS |= dict.fromkeys(["reverse", "sequences", "zero_masked"], False)
EXPECTED = np.tanh(
    INPUTS["x"][:, 0] @ INPUTS["kernel"] + INPUTS["h0"] @ INPUTS["recurrent_kernel"] + INPUTS["input_bias"]
)


def layer(**changes):
    return op_def_library.apply_op("WootzRecurrent", **OPTIONS | INPUTS | changes, keep_reserve=True)


def test_one_recurrent_op_is_worth_a_cluster():
    with watch() as activity:
        assert_close(tf.function(lambda x: layer(x=x)[0])(INPUTS["x"]), EXPECTED)
    assert activity.claimed >= {"WootzRecurrent"}


def test_it_runs_inside_a_branch():
    function = tf.function(lambda x, flag: tf.cond(flag, lambda: layer(x=x)[0], lambda: x[:, 0]))
    with watch() as activity:
        assert_close(function(INPUTS["x"], tf.constant(True)), EXPECTED)
    assert (len(activity.clusters), activity.calls) == (1, 1)


def test_shapes_are_inferred():
    with tf.Graph().as_default():
        output, h, c, reserve = layer()
        gradients = op_def_library.apply_op(
            "WootzRecurrentGrad",
            **INPUTS,
            reserve=reserve,
            d_output=output,
            d_h=ABSENT,
            d_c=ABSENT,
            **OPTIONS,
        )
    assert (h.shape, c.shape) == ([2, 5], [0])
    assert [gradient.shape for gradient in gradients] == [value.shape for value in INPUTS.values()][:7]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"cell": "lstn"}, "no cell 'lstn'"),
        ({"activation": "swoosh"}, "no activation 'swoosh'"),
        ({"kernel": floats(4, 5)}, r"kernel is \[4,5\].*need \[3,5\]"),
    ],
)
def test_bad_input_is_named(changes, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        tf.function(lambda x: layer(x=x, **changes)[0])(INPUTS["x"])
