"""Models that users have reported as slow; the first two beside the form that was not."""

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from common import measure, measure_fit


def measure_lstm(name, recurrent_dropout):
    keras.utils.set_random_seed(1)
    x = np.random.standard_normal((1280, 50, 32)).astype("float32")
    layer = keras.layers.LSTM(128, recurrent_dropout=recurrent_dropout)
    model = keras.Sequential([layer, keras.layers.Dense(1)])
    model.compile("adam", "mse")
    measure_fit(model, x, x[:, -1, :1], 32, name=name)


def measure_tape(name, wrap, steps):
    keras.utils.set_random_seed(1)
    x = tf.constant(np.random.standard_normal((4, 4, 4)), "float32")
    layer = keras.layers.GRU(4)
    layer.build(x.shape)

    @wrap
    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.square(layer(x)))
        return loss, tape.gradient(loss, layer.trainable_variables)

    measure(lambda: np.mean([step()[0] for _ in range(steps)]), steps, name=name)


def measure_float64_adam(steps):
    variables = [tf.Variable(np.random.default_rng(seed).standard_normal((33, 2))) for seed in range(2)]
    optimizer = tf_keras.optimizers.legacy.Adam(0.001)

    def step():
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(tf.square(variables[0][1:, 0] - variables[1][:-1, 1]))
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables))
        return loss

    measure(lambda: np.mean([step() for _ in range(steps)]), steps, name="float64_adam")


measure_lstm("plain_lstm", 0.0)
measure_lstm("recurrent_dropout", 0.1)
measure_tape("eager_gru", lambda step: step, 20)
measure_tape("traced_gru", tf.function, 500)
measure_float64_adam(100)
