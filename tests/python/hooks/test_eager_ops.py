"""Heavy eager ops run in the engine, with stock's results, gradients and errors."""

import numpy as np
import pytest
import tensorflow as tf
from recording import error_class, numbers, to_numpy
from support import assert_same

import wootz

IMAGES = (8, 17, 16, 16)
LABELS = np.arange(64) * 7

# For each: the function, its operands' shapes, and the ops that the engine must take in it and its gradient.
CASES = {
    "product": (tf.matmul, [(64, 100), (100, 700)], {"MatMul"}),
    "transposed": (lambda a, b: tf.matmul(a, b, True, True), [(100, 64), (700, 100)], {"MatMul"}),
    "broadcast": (tf.matmul, [(9, 1, 70, 40), (5, 40, 60)], {"BatchMatMulV2"}),
    "convolution": (
        lambda x, w: tf.nn.conv2d(x, w, 2, [[0, 0], [1, 2], [0, 1], [0, 0]]),
        [IMAGES, (3, 3, 16, 70)],
        {"Conv2D", "Conv2DBackpropFilter", "Conv2DBackpropInput"},
    ),
    "depthwise": (
        lambda x, w: tf.nn.depthwise_conv2d(x, w, [1, 1, 1, 1], "SAME"),
        [IMAGES, (3, 3, 16, 2)],
        {f"DepthwiseConv2dNative{end}" for end in ("", "BackpropFilter", "BackpropInput")},
    ),
    "pool": (lambda x: tf.nn.max_pool2d(x, 3, 2, "SAME"), [IMAGES], {"MaxPool", "MaxPoolGrad"}),
    "softmax": (tf.nn.softmax, [(4, 16, 600)], {"Softmax"}),
    "cross_entropy": (
        lambda x: tf.nn.softmax_cross_entropy_with_logits(tf.one_hot(LABELS, 600), x),
        [(64, 600)],
        {"SoftmaxCrossEntropyWithLogits"},
    ),
    "sparse_cross_entropy": (
        lambda x: tf.nn.sparse_softmax_cross_entropy_with_logits(LABELS, x),
        [(64, 600)],
        {"SparseSoftmaxCrossEntropyWithLogits"},
    ),
    "small": (tf.matmul, [(64, 64), (64, 64)], set()),
    "large": (lambda a, b: tf.stop_gradient(a @ b), [(4100, 1), (1, 4100)], set()),
    "float64": (lambda x: tf.nn.softmax(tf.cast(x, "float64")), [(64, 600)], set()),
}


def with_ops_taken(action):
    def calls():
        return {(row["name"], row["device"]): row["calls"] for row in wootz.report()["programs"]}

    before = calls()
    result = to_numpy(action())
    return result, {
        key[0].removeprefix("eager ") for key, count in calls().items() if count > before.get(key, 0)
    }


def differentiate(name):
    function, shapes, _ = CASES[name]
    operands = [tf.constant(numbers(*shape)) for shape in shapes]

    def run():
        with tf.GradientTape() as tape:
            tape.watch(operands)
            result = function(*operands)
            loss = tf.square(result)
        return result[-2:], tape.gradient(loss, operands)

    return with_ops_taken(run)


@pytest.mark.parametrize("name", CASES)
def test_results_and_gradients_are_stocks(twins, name):
    (expected, _), (actual, taken) = twins.run(differentiate, name)
    assert_same(actual, expected)
    assert taken == CASES[name][2]


def second_derivatives():
    a, b = tf.Variable(numbers(64, 100) / 10), tf.Variable(numbers(100, 700))

    def run():
        with tf.autodiff.ForwardAccumulator(a, tf.ones_like(a)) as forward, tf.GradientTape() as outer:
            with tf.GradientTape() as inner:
                result = tf.tanh(tf.raw_ops.MatMul(a=tf.identity(a), b=tf.identity(b)))
            slope = inner.gradient(result, a)
        return forward.jvp(result), outer.gradient(slope, b)

    return with_ops_taken(run)


def test_tapes_nest_and_forward_mode_sees_the_op(twins):
    (expected, _), (actual, taken) = twins.run(second_derivatives)
    assert_same(actual, expected)
    assert "MatMul" in taken


def mistakes():
    x, images = tf.constant(numbers(64, 600)), tf.constant(numbers(*IMAGES))
    return [
        error_class(action)
        for action in (
            lambda: tf.matmul(x, x),
            lambda: tf.raw_ops.MatMul(a=x, b=tf.cast(x, "float64"), transpose_a=True),
            lambda: tf.nn.sparse_softmax_cross_entropy_with_logits(LABELS * 2, x),
            lambda: tf.nn.conv2d(images, tf.ones((3, 3, 5, 4)), 1, "SAME"),
            lambda: tf.raw_ops.MaxPool(input=images, ksize=[2, 2], strides=[1] * 4, padding="SAME"),
            lambda: tf.raw_ops.MaxPool(input=images, ksize=[1] * 4, strides=[1] * 4, padding="other"),
        )
    ]


def test_errors_are_stocks(twins):
    twins.compare(mistakes)
