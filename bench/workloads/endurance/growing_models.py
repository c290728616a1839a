"""Trains the models that its arguments name, or all, at a size and at ten times that. Prints their costs."""

import gc
import json
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import keras
import numpy as np
import tensorflow as tf
import usage
from cells import GatedCell
from keras import layers, ops

REPEATS = 3


def lstm(x):
    return layers.LSTM(64)(layers.Masking()(x))


def own_cell(x, depth=1, unroll=False):
    return layers.RNN(GatedCell(32, depth), unroll=unroll)(layers.Dense(8)(x))


def convolutions(x):
    for _ in range(2):
        x = layers.BatchNormalization()(layers.Conv1D(32, 3, activation="relu")(x))
    return layers.GlobalAveragePooling1D()(x)


def attention(x):
    return layers.GlobalAveragePooling1D()(layers.MultiHeadAttention(2, 16)(x, x))


def stack(make_layer, depth):
    return keras.Sequential([*(make_layer() for _ in range(depth)), layers.Flatten()])


def branches(x, count):
    return layers.Flatten()(layers.Add()([layers.Dense(8, "tanh")(x) for _ in range(count)]))


class PythonLoop(layers.Layer):
    def call(self, x):
        h = x[:, 0]
        for step in range(1, x.shape[1]):
            h = ops.tanh(h + x[:, step])
        return h


def case(body, batch=8, length=4, optimizer=keras.optimizers.SGD):
    inputs = keras.Input((length, 8))
    model = keras.Model(inputs, layers.Dense(1)(body(inputs)))
    model.compile(optimizer(), "mse")
    return model, batch


def clipped_adam():
    return keras.optimizers.Adam(global_clipnorm=1)


# Each has its smaller size, and makes a model and its batch size.
CASES = {
    "lstm_length": (200, lambda n: case(lstm, batch=32, length=n)),
    "cell_length": (400, lambda n: case(own_cell, batch=32, length=n)),
    "convolution_length": (400, lambda n: case(convolutions, batch=32, length=n)),
    "lstm_batch": (128, lambda n: case(lstm, batch=n, length=50)),
    "cell_batch": (256, lambda n: case(own_cell, batch=n, length=50)),
    "convolution_batch": (128, lambda n: case(convolutions, batch=n, length=100)),
    "attention_batch": (64, lambda n: case(attention, batch=n, length=100)),
    "depth": (25, lambda n: case(stack(lambda: layers.Dense(8, "tanh"), n))),
    "recurrent_depth": (10, lambda n: case(stack(lambda: layers.GRU(8, return_sequences=True), n))),
    "branches": (25, lambda n: case(lambda x: branches(x, n))),
    "variables": (10, lambda n: case(stack(lambda: layers.Dense(64, "tanh"), n), optimizer=clipped_adam)),
    "unrolled_cell": (25, lambda n: case(lambda x: own_cell(x, unroll=True), length=n)),
    "python_loop": (150, lambda n: case(lambda x: PythonLoop()(layers.Dense(8)(x)), length=n)),
    "cell_depth": (8, lambda n: case(lambda x: own_cell(x, depth=n))),
}


def time_steps(model, batch):
    """Returns the CPU time of each step: the first, some of the same shape, and some of new shapes."""
    x = tf.constant(np.random.default_rng(1).standard_normal((batch, *model.input_shape[1:]), "float32"))
    sizes = [batch] * (1 + REPEATS) + [batch - 1 - fewer for fewer in range(REPEATS)]
    batches = tf.data.Dataset.from_tensor_slices(sizes).map(lambda size: (x[:size], x[:size, 0, :1]))
    clock = [time.process_time()]
    timer = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda step, logs: clock.append(time.process_time())
    )
    model.fit(batches, callbacks=[timer], shuffle=False, verbose=0)
    return np.diff(clock)


def measure(name, size):
    """A tiny model goes first, so that fixed costs do not hide how the others grow."""
    _, make = CASES[name]
    time_steps(*make(2 * REPEATS))
    gc.collect()
    usage.release_free_memory()
    usage.forget_peak()
    resident_mb, calls = usage.status_mb("VmRSS"), usage.engine_total("calls")
    first, *later = time_steps(*make(size))
    return {
        "first_step_ms": first * 1e3,
        "new_shape_ms": min(later[REPEATS:]) * 1e3,
        "step_ms": min(later[:REPEATS]) * 1e3,
        "memory_mb": usage.status_mb("VmHWM") - resident_mb,
        "calls": usage.engine_total("calls") - calls,
    }


def measure_apart(name, size):
    """Each measurement has a process of its own, with TensorFlow imported but not yet started."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as executor:
        return executor.submit(measure, name, size).result()


def main(names):
    if unknown := set(names) - set(CASES):
        sys.exit(f"no such model: {', '.join(unknown)}. The models are {', '.join(CASES)}")
    gc.freeze()  # Else collections would pass over all of TensorFlow, which is a fixed cost.
    for name in names or CASES:
        size, _ = CASES[name]
        small, large = measure_apart(name, size), measure_apart(name, 10 * size)
        print(json.dumps({"name": name, "size": size, "small": small, "large": large}))


main(sys.argv[1:])
