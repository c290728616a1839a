"""Builds, trains and drops as many models as its argument says, and prints what they leave behind."""

import gc
import json
import sys
import weakref

import keras
import numpy as np
import tensorflow as tf
import usage
from cells import GatedCell
from keras import layers

x = np.random.default_rng(1).standard_normal((20, 6, 32)).astype("float32")
y = x[:, -1, :1]


def through_fit(model):
    model.compile("sgd", "mse")
    model.fit(x, y, batch_size=8, verbose=0)
    model.predict(x, verbose=0)


def through_eager_loop(model):
    optimizer = keras.optimizers.SGD()
    for _ in range(6):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(x) - y))
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)


# Each has a layer for a number of units, and a way to train. The weights of each are some 100 kB or more.
KINDS = [
    (lambda units: layers.Dense(8 * units), through_fit),
    (lambda units: layers.Conv1D(2 * units, 3), through_fit),
    (lambda units: layers.LSTM(units), through_fit),
    (lambda units: layers.RNN(GatedCell(units)), through_fit),
    (lambda units: layers.GRU(units), through_eager_loop),
]


def use_model(number):
    make_layer, train = KINDS[number % len(KINDS)]
    body = [make_layer(128 + number), layers.Flatten(), layers.Dense(1)]
    model = keras.Sequential([keras.Input(x.shape[1:]), *body])
    train(model)
    return weakref.ref(model)


def settled_holdings():
    # A finalizer may drop the last reference to another cycle.
    for _ in range(3):
        gc.collect()
    usage.release_free_memory()
    return usage.holdings()


# What only the first model of a kind loads or starts is not left by the others.
for number in range(len(KINDS)):
    use_model(number)
before = settled_holdings()
models = [use_model(len(KINDS) + number) for number in range(int(sys.argv[1]))]
left = {key: after - before[key] for key, after in settled_holdings().items()}
left["models"] = sum(model() is not None for model in models)
print(json.dumps({"left": left, "calls": usage.engine_total("calls")}))
