"""Trains a model on demand, for a fixed time, so that several processes do so side by side."""

import functools
import json
import time

import keras
import numpy as np
import tensorflow as tf
import usage
from keras import layers
from synthetic.serving import serve

SECONDS = 4


class Timer(keras.callbacks.Callback):
    def __init__(self, seconds):
        super().__init__()
        self.seconds = seconds
        self.clock = []

    def on_train_batch_end(self, batch, logs=None):
        self.clock.append(time.perf_counter())
        self.model.stop_training = self.clock[-1] - self.clock[0] > self.seconds


class Training:
    """Its first run only traces and compiles."""

    def __init__(self, body, batch, shape):
        self.model = keras.Sequential([keras.Input(shape), *body, layers.Dense(1)])
        self.model.compile("adam", "mse")
        random = np.random.default_rng(1)
        x, y = (random.standard_normal((batch, *row), "float32") for row in (shape, (1,)))
        # To free an iterator, TensorFlow may wait seconds for its tuning thread. That would leave the cores
        # to the other trainings, on stock and on Wootz alike.
        options = tf.data.Options()
        options.autotune.enabled = False
        self.batches = tf.data.Dataset.from_tensors((x, y)).repeat().with_options(options)
        self.seconds = 0

    def step_ms(self):
        timer = Timer(self.seconds)
        self.model.fit(self.batches, steps_per_epoch=10**9, callbacks=[timer], shuffle=False, verbose=0)
        self.seconds = SECONDS
        return np.diff(timer.clock).mean() * 1e3


def measure(name, training):
    calls = usage.engine_total("calls")
    result = {"ms": training.step_ms(), "warm_up_s": 0, "losses": [], "name": name}
    print(json.dumps(result | {"engine_calls": usage.engine_total("calls") - calls}))


convolutions = [
    layers.Conv2D(32, 3, activation="relu"),
    layers.MaxPooling2D(),
    layers.Conv2D(64, 3, activation="relu"),
    layers.MaxPooling2D(),
    layers.Flatten(),
]
CASES = {
    "small_lstm": lambda: Training([layers.LSTM(32)], 32, (50, 8)),
    # Its 4 MB of weights are too many for each thread to read, so the threads share each step's product.
    "large_lstm": lambda: Training([layers.LSTM(512)], 16, (30, 8)),
    "convolutions": lambda: Training(convolutions, 32, (28, 28, 1)),
}
serve({name: functools.cache(make) for name, make in CASES.items()}, measure)
