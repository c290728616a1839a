"""Programs of each kind, and with all that makes right answers differ. It ends with Ctrl-C."""

import os
import signal

import keras
import numpy as np
import tensorflow as tf
from keras import layers

keras.utils.set_random_seed(0)
random = np.random.default_rng(0)


def floats(*shape):
    return tf.constant(random.normal(size=shape), tf.float32)


# The bias before the norm has a gradient of pure rounding error, which Adam makes a full step of.
model = keras.Sequential(
    [
        layers.Conv1D(4, 3, name="fit"),
        layers.BatchNormalization(),
        layers.ReLU(),
        layers.Flatten(),
        layers.Dense(1),
    ]
)
model.compile(keras.optimizers.Adam(epsilon=1e-12), "mse")
model.fit(floats(32, 6, 2), floats(32), batch_size=8, verbose=0)

# The layer, its gradient and the update are three programs.
layer, optimizer = layers.GRU(3, go_backwards=True), keras.optimizers.SGD(momentum=0.9)
for _ in range(6):
    with tf.GradientTape() as tape:
        loss = tf.reduce_sum(layer(floats(2, 4, 2), mask=floats(2, 4) > 0))
    optimizer.apply(tape.gradient(loss, layer.trainable_weights), layer.trainable_weights)


@tf.function(input_signature=[tf.TensorSpec([None, 3]), tf.TensorSpec([3, 3])], autograph=False)
def control_flow(x, weights):
    """An op that stays with TensorFlow lies between the loop and its gradient, so lists pass between them."""
    with tf.GradientTape() as tape:
        tape.watch(weights)
        states = tf.scan(lambda h, row: tf.tanh(h @ weights + row), x, tf.zeros([1, 3]))
        loss = tf.math.lgamma(3 + states)
    gradient = tape.gradient(loss, weights)
    return tf.cond(tf.shape(x)[0] > 4, lambda: tf.sin(gradient), lambda: tf.cos(gradient))


for rows in (5, 5, 5, 5, 5, 2):  # The first three are recorded, and the new shape.
    control_flow(floats(rows, 3), floats(3, 3))


@tf.function
def edges(x):
    all_tied = tf.exp(x) * tf.exp(-x)
    return tf.argmax(all_tied, 1), all_tied - 1, tf.math.log(x), 1 / tf.nn.relu(x)


edges(floats(50, 20))

print("trained", flush=True)
os.killpg(0, signal.SIGINT)
signal.pause()
