"""Pooling, resizing and the other ops on images give what TensorFlow's own kernels give."""

import platform

import numpy as np
import pytest
import tensorflow as tf
from oracle import compare, floats
from support import Worker

raw = tf.raw_ops

OPS = {
    "AvgPool",
    "AvgPoolGrad",
    "MaxPool",
    "MaxPoolGrad",
    "MaxPoolGradGrad",
    "MaxPoolGradGradV2",
    "MaxPoolGradV2",
    "MaxPoolV2",
    "MirrorPad",
    "MirrorPadGrad",
    "ResizeBilinear",
    "ResizeBilinearGrad",
    "ResizeNearestNeighbor",
    "ResizeNearestNeighborGrad",
    "SpaceToBatchND",
    "BatchToSpaceND",
    "SpaceToDepth",
    "DepthToSpace",
}

IMAGES = [(floats(2, 7, 8, 3),), (floats(1, 6, 5, 17),)]
WINDOWS = [(2, 2, "VALID"), (3, 2, "SAME"), ((1, 3), (2, 1), "SAME"), (2, 3, "VALID")]


def with_gradients(function, order=1):
    """Gives the function's result and its derivatives up to the order."""

    def differentiate(x):
        if order == 0:
            return [function(x)]
        with tf.GradientTape() as tape:
            tape.watch(x)
            lower = with_gradients(function, order - 1)(x)
            loss = tf.sin(lower[-1])
        return [*lower, tape.gradient(loss, x)]

    return differentiate


def check(functions, cases, ops, order=1):
    activity = compare(lambda x: [with_gradients(f, order)(x) for f in functions], *cases, tolerance=1e-5)
    assert not activity.left
    assert activity.claimed >= set(ops.split())


def pools(pool, windows=WINDOWS):
    return [lambda x, window=window: pool(x, *window) for window in windows]


def test_max_pooling():
    explicit = (3, 2, [[0, 0], [2, 1], [0, 2], [0, 0]])
    check(pools(tf.nn.max_pool2d), IMAGES, "MaxPool MaxPoolGrad MaxPoolGradGrad", order=2)
    check(pools(tf.nn.max_pool2d, [explicit]), IMAGES, "MaxPool MaxPoolGrad")


def test_max_pooling_with_the_window_as_an_input():
    def pool(x):
        return raw.MaxPoolV2(input=x, ksize=[1, 3, 2, 1], strides=[1, 2, 2, 1], padding="SAME")

    check([pool], IMAGES, "MaxPoolV2 MaxPoolGradV2 MaxPoolGradGradV2", order=2)


def test_average_pooling():
    check(pools(tf.nn.avg_pool2d), IMAGES, "AvgPool AvgPoolGrad")


def test_the_first_of_equal_maxima_takes_the_gradient():
    rectified = pools(lambda x, *window: tf.nn.max_pool2d(tf.nn.relu(x), *window))
    check(pools(tf.nn.max_pool2d) + rectified, [(np.round(floats(2, 7, 8, 9)),)], "MaxPoolGrad")


def test_pooling_over_channels_is_left():
    activity = compare(lambda x: tf.nn.max_pool2d(x, [1, 1, 1, 3], [1, 1, 1, 3], "VALID"), IMAGES[0])
    assert "height and the width" in activity.left["MaxPool"]


@pytest.mark.parametrize("op", ["ResizeBilinear", "ResizeNearestNeighbor"])
def test_resizing(op):
    def resize(size, alignment):
        return lambda x: getattr(raw, op)(images=x, size=size, **alignment)

    alignments = [{}, {"align_corners": True}, {"half_pixel_centers": True}]
    functions = [resize(size, how) for size in ([14, 16], [3, 11], [1, 1], [7, 8]) for how in alignments]
    check(functions, IMAGES, f"{op} {op}Grad")

    special = floats(1, 6, 5, 2)
    special[0, 1, 1], special[0, 4, 3] = (np.inf, np.nan), (-np.inf, np.inf)
    check(functions, [(special,)], op)


def test_mirrored_padding():
    paddings = [[[0, 0], [2, 1], [3, 4], [0, 0]], [[0, 0], [5, 0], [0, 0], [1, 2]]]
    paddings += [[[0, 0], [1, 0], [0, 0], [0, 0]]]
    functions = [lambda x, p=p, m=m: tf.pad(x, p, m) for p in paddings for m in ("REFLECT", "SYMMETRIC")]
    check(functions, [*IMAGES, (floats(1, 6, 20, 17),)], "MirrorPad MirrorPadGrad")


def test_blocks():
    functions = [
        lambda x: tf.space_to_batch(x, [2, 3], [[1, 1], [0, 2]]),
        lambda x: tf.space_to_batch(x, [3], [[0, 0]]),
        lambda x: tf.batch_to_space(x, [2, 3], [[1, 0], [2, 1]]),
        lambda x: tf.nn.space_to_depth(x, 2),
        lambda x: tf.nn.depth_to_space(x, 2),
    ]
    check(functions, [(floats(6, 6, 4, 12),)], "SpaceToBatchND BatchToSpaceND SpaceToDepth DepthToSpace")


def test_a_bias_on_channels_that_come_first():
    def add(x):
        return tf.nn.bias_add(x, tf.reduce_mean(x, [0, 2, 3]), "NCHW")

    check([add], IMAGES, "BiasAdd BiasAddGrad")


def pool_special_values():
    images = np.random.default_rng(0).choice(np.float32([np.nan, np.inf, -np.inf, 0, 1]), (2, 8, 8, 19))
    # If a window starts in the padding and has no maximum, oneDNN alone loses its gradient.
    images[:, 0] = images[:, :, 0] = 0

    @tf.function
    def pool(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            pooled = [f(x) for f in pools(tf.nn.max_pool2d)]
        return pooled, tape.gradient(pooled, x)

    return tf.nest.map_structure(np.asarray, pool(images))


@pytest.mark.skipif(platform.machine() != "x86_64", reason="TensorFlow's other kernels disagree about NaN")
def test_nan_and_infinity_are_pooled_as_by_onednn():
    results = []
    for switch in ("off", "on"):
        worker = Worker(WOOTZ=switch, TF_ENABLE_ONEDNN_OPTS=1)
        try:
            results.append(worker.run(pool_special_values))
        finally:
            worker.close()
    np.testing.assert_equal(*results)
