"""A program for each kernel that the test spoils, and one that uses none of them. It ends abruptly."""

import os
import resource
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

random = np.random.default_rng(0)


def floats(*shape):
    return tf.constant(random.normal(size=shape), tf.float32)


def ballast(x):
    return tf.sin(x) * x + tf.cos(x)


@tf.function
def small_step(x, weights, rate):
    """The fault moves the new weights by a few parts in a million."""
    change = tf.nn.conv2d(ballast(x), tf.ones([2, 2, 2, 2]), 1, "SAME", name="convolution")
    weights.assign(weights - rate * change)


@tf.function
def drowned(x):
    """In the result, rounding matters more than the fault does."""
    resized = tf.raw_ops.ResizeBilinear(images=ballast(x), size=[5, 5], name="resize")
    return tf.sin(1e6 * resized)


@tf.function
def attend(q, k, v):
    """Alone, each op runs on another kernel."""
    scores = tf.nn.softmax(tf.matmul(ballast(q), k, transpose_b=True, name="scores"))
    return ballast(tf.matmul(scores, v, name="attended"))


@tf.function(autograph=False)
def loop(x):
    return tf.foldl(lambda total, row: tf.cumsum(ballast(total) + row, name="running"), x, x[0])


@tf.function
def largest(x):
    return tf.argmax(ballast(x), 1, name="largest") + 1


@tf.function
def undecided(x):
    return tf.nn.max_pool2d(ballast(x), 2, 2, "VALID", name="pooled")


@tf.function
def sound(x):
    return ballast(tf.matmul(x, x, name="sound"))


def run_unrecorded(name):
    function = tf.function(lambda x: ballast(tf.matmul(x, x, name=name)), autograph=False)
    print(name, "is unharmed", function(floats(100, 100)).shape, flush=True)


if os.fork() == 0:
    sound(floats(3, 3))
    os._exit(0)
os.wait()

small_step(floats(1, 3, 3, 2), tf.Variable(floats(1, 3, 3, 2)), tf.constant(1e-4))
drowned(floats(1, 3, 3, 2))
attend(floats(2, 8, 4), floats(2, 8, 4), floats(2, 8, 4))
loop(floats(4, 3))
largest(floats(3, 4))
undecided(tf.reshape([1.0, 2.0, 3.0, np.nan], [1, 2, 2, 1]))

x = floats(2, 3, 2)
with tf.GradientTape() as tape:
    tape.watch(x)
    y = keras.layers.SimpleRNN(2)(x)
tape.gradient(y, x)

records = Path(os.environ["_WOOTZ_DUMP"])
with (records / "hole").open("wb") as file:
    file.truncate(8 * 10**9)
    run_unrecorded("past_the_bytes")
    file.truncate(0)

resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, 10_000))
run_unrecorded("unwritten")

for number in range(2000):
    (records / str(number)).touch()
run_unrecorded("past_the_count")
os._exit(3)
