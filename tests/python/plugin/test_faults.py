"""Faults that users of other plugins have reported, by their numbers in those projects' trackers."""

import gzip
import importlib.util
import os
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from oracle import ballast, compare_with_state, floats, traced, watch


def test_tf_61650_relu_survives_fusion():
    negative = keras.initializers.Constant(-1)
    model = keras.Sequential(
        [keras.layers.Dense(2, "relu", kernel_initializer=negative), keras.layers.Dense(3, "sigmoid")]
    )
    x = np.float32([[1, 0, 0]])
    eager = model(x)
    with watch() as activity:
        compiled = traced(lambda x: model(tf.ensure_shape(x, [1, 3])), x)(x)
    assert activity.claimed & {"_FusedMatMul", "Relu"}
    for result in (eager, compiled, model.predict(x, verbose=0)):
        np.testing.assert_array_equal(result, [[0.5] * 3])


def train_on_digits(folder):
    def read(name, header):
        return np.frombuffer(gzip.decompress((folder / name).read_bytes())[header:], "uint8")

    x = read("train-images-idx3-ubyte.gz", 16).reshape(-1, 784)[:4096] / np.float32(255)
    return train_classifier(x, read("train-labels-idx1-ubyte.gz", 8)[:4096].astype("int32"))


def train_on_noisy_patterns():
    labels = np.arange(2048) % 10
    return train_classifier(
        floats(10, 784, low=0, high=0.1)[labels] + floats(2048, 784, low=0, high=0.9), labels
    )


def train_classifier(x, y):
    model = keras.Sequential([keras.layers.Dense(512, "relu"), keras.layers.Dense(10, "softmax")])
    model.compile("adam", "sparse_categorical_crossentropy")
    return model.fit(x, y, batch_size=128, epochs=3, verbose=0).history["loss"]


@pytest.mark.parametrize("real", [False, True], ids=["made_up", "mnist"])
def test_keras_18370_the_loss_falls_as_on_stock(twins, real, request):
    scenario = (
        (train_on_digits, request.getfixturevalue("real_data") / "mnist")
        if real
        else (train_on_noisy_patterns,)
    )
    # Adam turns a rounding in a gradient near zero into a whole step, so the runs drift apart.
    losses = twins.compare(*scenario, tolerance=2e-3)
    assert losses == sorted(losses, reverse=True)


def test_mac_230_the_filter_gradient_is_in_order():
    def filter_gradient(x, kernel):
        with tf.GradientTape() as tape:
            tape.watch(kernel)
            total = tf.reduce_sum(tf.nn.conv2d(x, kernel, 1, "VALID"))
        return tf.reshape(tape.gradient(total, kernel), [-1])

    arguments = tf.reshape(tf.range(18.0), [1, 3, 3, 2]), tf.ones([2, 2, 2, 1])
    for function in (filter_gradient, traced(filter_gradient, *arguments)):
        np.testing.assert_array_equal(function(*arguments), [16, 20, 24, 28, 40, 44, 48, 52])


def draw_twice():
    generator = keras.random.SeedGenerator(5)

    def draw(x):
        return keras.random.dropout(x, 0.5, seed=generator), tf.random.uniform([64]), ballast(x)

    draws = [function(tf.ones(64))[:2] for function in (draw, tf.function(draw)) for _ in range(2)]
    return np.array(draws)


def test_tf_53505_draws_differ_and_are_stocks(twins):
    draws = twins.compare(draw_twice, tolerance=0)
    assert len(np.unique(draws.reshape(8, -1), axis=0)) == 8


def test_tf_57549_gather_nd_on_a_variable():
    def step(variable, x):
        variable.assign_add(ballast(x))
        return (
            tf.gather_nd(variable, [[0, 1], [2, 2]]),
            variable.gather_nd([[1, 0]]),
            tf.gather(variable, [2]),
        )

    assert compare_with_state(step, [floats(3, 3)], floats(3, 3, low=1)).calls > 0


def resident_megabytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="it reads the memory in use from /proc")
def test_tf_60616_memory_stays_flat():
    table = tf.Variable(floats(256, 256))

    @tf.function
    def step(x):
        order = tf.argsort(tf.random.uniform([256]))
        table.assign(tf.tanh(tf.gather(table, order) + ballast(x)))
        return table * 2

    x = tf.constant(floats(256, 256, low=1))
    with watch() as activity:
        for _ in range(50):
            step(x)
    before = resident_megabytes()
    for _ in range(600):
        step(x)
    # Keeping one tensor of each step would cost 150.
    assert resident_megabytes() - before < 30
    assert activity.calls == 50


def train_in_float64(device):
    import tf_keras

    variables = [tf.Variable(floats(33, 2, seed=seed).astype("float64")) for seed in range(2)]
    optimizer = tf_keras.optimizers.legacy.Adam(0.1)

    def step():
        with tf.device(device):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(tf.sin(variables[0][1:, 0] * variables[1][:-1, 1]))
            optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))

    for function in [step] * 3 + [tf.function(step)] * 3:
        function()
    return [variable.numpy() for variable in variables]


@pytest.mark.parametrize("device", [None, "/GPU:0"])
def test_legacy_adam_in_float64(twins, device):
    if importlib.util.find_spec("tf_keras") is None:
        pytest.skip("tf-keras is not installed")
    assert twins.compare(train_in_float64, device, tolerance=0)[0].dtype == np.float64
