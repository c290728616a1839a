"""Convolutions and norms give what TensorFlow's own kernels give, and Keras's layers compile whole."""

import platform

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from oracle import assert_close, compare, floats, traced, watch
from support import Worker

raw = tf.raw_ops

CONVOLUTIONS = {"Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter"}
DEPTHWISE = {"DepthwiseConv2dNative" + suffix for suffix in ("", "BackpropInput", "BackpropFilter")}
BATCH_NORMS = {"FusedBatchNormV3", "FusedBatchNormGradV3"}
FUSIONS = {"_FusedConv2D", "_FusedDepthwiseConv2dNative", "_FusedBatchNormEx"}
OPS = CONVOLUTIONS | DEPTHWISE | BATCH_NORMS | FUSIONS

# Sums of some hundred terms near 1, in another order.
TOLERANCE = 1e-4


def with_gradients(function):
    def differentiate(*inputs):
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            results = function(*inputs)
            loss = tf.sin(tf.nest.flatten(results)[0] / 4)
        return results, [slope for slope in tape.gradient(loss, inputs) if slope is not None]

    return differentiate


EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": [0, 0, 2, 1, 0, 3, 0, 0]}
GEOMETRIES = [
    {"strides": [1, 1, 1, 1], "padding": "VALID"},
    {"strides": [1, 1, 1, 1], "padding": "SAME"},
    {"strides": [1, 2, 2, 1], "padding": "SAME"},
    {"strides": [1, 3, 3, 1], "padding": "VALID"},
    {"strides": [1, 2, 2, 1], **EXPLICIT},
]


@pytest.mark.parametrize(
    "settings",
    [
        *GEOMETRIES,
        {"strides": [1, 1, 3, 1], "padding": "SAME"},
    ],
    ids=str,
)
def test_convolution(settings):
    activity = compare(
        with_gradients(lambda x, w: raw.Conv2D(input=x, filter=w, **settings)),
        (floats(2, 9, 8, 3), floats(3, 2, 3, 17)),
        (floats(1, 4, 5, 9), floats(1, 1, 9, 2)),
        (floats(0, 4, 5, 2), floats(4, 4, 2, 2)),
        tolerance=TOLERANCE,
    )
    assert activity.claimed >= CONVOLUTIONS


@pytest.mark.parametrize("settings", GEOMETRIES, ids=str)
def test_depthwise_convolution(settings):
    activity = compare(
        with_gradients(lambda x, w: raw.DepthwiseConv2dNative(input=x, filter=w, **settings)),
        (floats(2, 9, 8, 19), floats(3, 3, 19, 1)),
        (floats(2, 6, 7, 3), floats(2, 5, 3, 2)),
        (floats(1, 5, 5, 1), floats(3, 3, 1, 4)),
        tolerance=TOLERANCE,
    )
    assert activity.claimed >= DEPTHWISE


@pytest.mark.parametrize(
    ("op", "channels", "outputs"),
    [("Conv2D", 3, 0), ("DepthwiseConv2dNative", 3, 0), ("DepthwiseConv2dNative", 0, 2)],
)
def test_a_filter_may_have_no_outputs(op, channels, outputs):
    def convolve(x, w):
        return getattr(raw, op)(input=x, filter=w, strides=[1, 1, 1, 1], padding="SAME")

    case = floats(2, 4, 5, channels), floats(3, 3, channels, outputs)
    with watch() as activity:
        actual = traced(with_gradients(convolve), *case)(*case)
    assert op in activity.claimed
    # Stock's gradient by the input of a depthwise one is uninitialised memory.
    assert_close(actual, [convolve(*case), *map(np.zeros_like, case)])


def test_groups_are_separate_convolutions():
    def convolve(x, w):
        return raw.Conv2D(input=x, filter=w, strides=[1, 2, 1, 1], padding="SAME")

    def separately(x, w):
        return tf.concat(list(map(convolve, tf.split(x, 3, axis=3), tf.split(w, 3, axis=3))), axis=3)

    arguments = floats(2, 7, 6, 15), floats(3, 3, 5, 12)
    expected = with_gradients(separately)(*map(tf.constant, arguments))
    assert_close(traced(with_gradients(convolve), *arguments)(*arguments), expected, TOLERANCE)


def test_a_dilated_filter_is_one_with_zeros_between_its_taps():
    # Without oneDNN, stock TensorFlow has no gradient for it.
    def convolve(x, w, dilations=(1, 2, 3, 1)):
        return raw.Conv2D(input=x, filter=w, strides=[1, 1, 1, 1], padding="SAME", dilations=dilations)

    def with_zeros(x, w):
        spread = tf.pad(w[:, None, :, None], [[0, 0], [0, 1], [0, 0], [0, 2], [0, 0], [0, 0]])
        return convolve(x, tf.reshape(spread, [6, 6, 3, 5])[:-1, :-2], (1, 1, 1, 1))

    arguments = floats(2, 9, 8, 3), floats(3, 2, 3, 5)
    expected = with_gradients(with_zeros)(*map(tf.constant, arguments))
    assert_close(traced(with_gradients(convolve), *arguments)(*arguments), expected, TOLERANCE)


def test_the_size_of_a_transposed_convolution_may_be_two_numbers():
    def transpose(w, y):
        return raw.Conv2DBackpropInput(
            input_sizes=tf.shape(y)[1:3] * 2, filter=w, out_backprop=y, strides=[1, 2, 2, 1], padding="SAME"
        )

    arguments = floats(3, 3, 5, 4), floats(2, 3, 4, 4)
    with watch() as activity:
        actual = traced(transpose, *arguments)(*arguments)
    assert "Conv2DBackpropInput" in activity.claimed
    assert_close(actual, tf.nn.conv2d_transpose(arguments[1], arguments[0], [2, 6, 8, 5], 2), TOLERANCE)


@pytest.mark.parametrize(
    "shapes",
    [((2, 5, 5, 3), (3, 3, 4, 2)), ((2, 1, 5, 3), (4, 3, 3, 2)), ((5, 5, 3), (3, 3, 3, 2))],
    ids=["channels", "too small", "rank"],
)
def test_what_stock_rejects_is_rejected(shapes):
    def convolve(x, w):
        return raw.Conv2D(input=x, filter=w, strides=[1, 1, 1, 1], padding="VALID")

    arguments = [floats(*shape) for shape in shapes]
    with pytest.raises(tf.errors.InvalidArgumentError):
        convolve(*arguments)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"convolve 'Conv2D .*the filter \["):
        traced(convolve, *arguments)(*arguments)


@pytest.mark.parametrize(("training", "rate"), [(True, 1.0), (True, 0.1), (False, 1.0)])
def test_fused_batch_norm(training, rate):
    def normalize(x, scale, offset, mean, variance):
        settings = {"epsilon": 1e-3, "exponential_avg_factor": rate, "is_training": training}
        return raw.FusedBatchNormV3(
            x=x, scale=scale, offset=offset, mean=mean, variance=variance, **settings
        )[:3]

    def case(*shape):
        vectors = [floats(shape[-1], low=0.5, seed=seed) for seed in range(4)]
        return floats(*shape), *vectors

    cases = case(3, 4, 5, 7), case(4, 20, 9, 16), case(1, 1, 1, 3)
    assert compare(with_gradients(normalize), *cases, tolerance=TOLERANCE).claimed >= BATCH_NORMS


def test_an_empty_batch_moves_no_weight_of_a_fused_batch_norm():
    def gradients(x, scale, offset):
        with tf.GradientTape() as tape:
            tape.watch([scale, offset])
            y = tf.compat.v1.nn.fused_batch_norm(x, scale, offset)[0]
        return tape.gradient(y, [scale, offset])

    assert compare(gradients, (floats(0, 4, 5, 3), floats(3), floats(3, seed=1))).claimed >= BATCH_NORMS


def run_fusions():
    scale, offset, mean, variance = (floats(4, low=0.5, seed=seed) for seed in range(4))
    batch_norm = tf.compat.v1.nn.fused_batch_norm

    def network(x, w, depthwise):
        x = tf.nn.relu6(tf.nn.bias_add(tf.nn.conv2d(x, w, 1, "SAME"), offset))
        x = batch_norm(tf.nn.conv2d(x, w * 2, 2, "SAME"), scale, offset, mean, variance, is_training=False)[0]
        x = tf.nn.depthwise_conv2d(tf.nn.leaky_relu(x, 0.3), depthwise, [1, 1, 1, 1], "VALID")
        return tf.nn.relu(batch_norm(tf.nn.relu(tf.nn.bias_add(x, scale)), scale, -offset / 4)[0])

    arguments = floats(2, 8, 8, 4), floats(3, 3, 4, 4) / 4, floats(2, 2, 4, 1)
    with watch() as activity:
        actual = tf.function(network)(*arguments)
    assert_close(actual, network(*arguments), TOLERANCE)
    assert not activity.left
    return activity.claimed


def test_grapplers_fusions_with_convolutions():
    assert "_FusedConv2D" in run_fusions()


@pytest.mark.skipif(platform.system() != "Linux", reason="TensorFlow has oneDNN only on Linux")
def test_grapplers_fusions_with_convolutions_for_onednn():
    worker = Worker(TF_ENABLE_ONEDNN_OPTS=1)
    try:
        assert worker.run(run_fusions) >= FUSIONS
    finally:
        worker.close()


def test_sums_that_grappler_turns_into_accumulators_are_compiled():
    # Grappler does so once a graph's tensors seem to need about 200 MB.
    @tf.function
    def step(x):
        wide = tf.broadcast_to(x, [4096, 4096])
        return tf.reduce_max(tf.add_n([tf.sin(wide + k) for k in range(5)]), axis=0)

    x = floats(4096)
    with watch() as activity:
        actual = step(x)
    assert_close(actual, sum(np.sin(x + k) for k in range(5)), 1e-5)
    assert not activity.left
    assert len(activity.clusters) == 1


IMAGE, SEQUENCE = (11, 10, 4), (23, 4)
LAYERS = {
    "strided": (IMAGE, lambda: layers.Conv2D(9, (3, 2), 2, "same", activation="relu")),
    "dilated": (IMAGE, lambda: layers.Conv2D(5, 3, dilation_rate=2, padding="same")),
    "transposed": (IMAGE, lambda: layers.Conv2DTranspose(3, 3, 2, activation="tanh")),
    "separable": (IMAGE, lambda: layers.SeparableConv2D(6, 3, depth_multiplier=2)),
    "depthwise_dilated": (IMAGE, lambda: layers.DepthwiseConv2D(3, dilation_rate=2)),
    "causal": (SEQUENCE, lambda: layers.Conv1D(7, 3, dilation_rate=4, padding="causal")),
    "strided_1d": (SEQUENCE, lambda: layers.Conv1D(7, 5, 2)),
    "transposed_1d": (SEQUENCE, lambda: layers.Conv1DTranspose(2, 4, 3, "same")),
    "depthwise_1d": (SEQUENCE, lambda: layers.DepthwiseConv1D(4, 2, "same")),
    "batch_norm": (IMAGE, layers.BatchNormalization),
    "layer_norm": (IMAGE, layers.LayerNormalization),
    "group_norm": (IMAGE, lambda: layers.GroupNormalization(2)),
}


@pytest.mark.parametrize("name", LAYERS)
def test_a_keras_layer_and_its_gradients_are_one_cluster(name):
    shape, make = LAYERS[name]
    x = tf.constant(floats(3, *shape))
    layer = make()
    layer.build(x.shape)

    def step(x):
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = layer(x, training=True)
            loss = tf.sin(y)
        return y, tape.gradient(loss, [x, *layer.trainable_variables])

    with watch() as activity:
        actual = tf.function(step)(x)
    assert_close(actual, step(x), TOLERANCE)
    assert not activity.left
    assert len(activity.clusters) == 1


def test_batch_norms_moving_averages_are_stocks():
    def train(**options):
        keras.utils.set_random_seed(1)
        model = keras.Sequential(
            [layers.Conv2D(6, 3), layers.BatchNormalization(momentum=0.5), layers.ReLU()]
        )
        model.compile("sgd", "mse", **options)
        model.fit(floats(8, *IMAGE), floats(8, 9, 8, 6), batch_size=4, shuffle=False, verbose=0)
        return model.get_weights(), model.predict(floats(2, *IMAGE), verbose=0)

    assert_close(train(), train(run_eagerly=True), TOLERANCE)
