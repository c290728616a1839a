"""What the GPU's tests share: the report's totals, and a small model for either Keras."""

import collections
import contextlib
import importlib
import itertools

import numpy as np
import tensorflow as tf

import wootz

BATCH = 4
# The kernel of `model_of`'s first layer. Nothing else that a step moves comes near it.
WEIGHT_BYTES = 4 * 64 * 64


def totals():
    counts = collections.Counter()
    for program in wootz.report()["programs"]:
        counts[program["device"]] += program["calls"]
        counts.update(
            {key: program[key] for key in ("dispatches", "submits", "bytes_to_gpu", "bytes_from_gpu")}
        )
    return counts


@contextlib.contextmanager
def counting():
    """Gives a counter, filled in on leaving: the calls on "cpu" and "gpu", and the GPU's traffic."""
    counts, before = collections.Counter(), totals()
    yield counts
    counts.update(totals() - before)


def devices_of(action):
    with counting() as counts:
        action()
    return [device for device in ("cpu", "gpu") if counts[device]]


def numbers(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape).astype("float32")


def data(steps):
    return numbers(steps * BATCH, 64), numbers(steps * BATCH, 1, seed=1)


def model_of(package="keras", middle=None):
    """Has weights, moments, a counter and, in Keras 3, a seed."""
    keras = importlib.import_module(package)
    keras.utils.set_random_seed(0)
    middle = middle or (keras.layers.Dropout(0.2) if package == "keras" else keras.layers.ReLU())
    model = keras.Sequential(
        [keras.Input((64,)), keras.layers.Dense(64, "tanh"), middle, keras.layers.Dense(1)]
    )
    optimizers = keras.optimizers if tf.executing_eagerly() else keras.optimizers.legacy
    # With a large epsilon, a rounding in a gradient near zero does not become a whole step.
    model.compile(optimizers.Adam(0.01, epsilon=1e-3), "mse")
    return model


def fit(model, steps, **options):
    return model.fit(*data(steps), batch_size=BATCH, shuffle=False, verbose=0, **options).history


def state_of(model):
    variables = model.optimizer.variables
    return [variable.numpy() for variable in [*model.variables, *variables]]


def after_each_step(model, action):
    """Returns a callback of the model's own Keras, which calls the action with the number of the step."""
    keras = importlib.import_module(type(model).__module__.partition(".")[0])

    class Listener(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            action(batch)

    return Listener()


def steady_step(model, x, y, batch_size, **options):
    """Returns the traffic of the lightest step of a fit: now and then one writes the weights back."""
    marks = []
    note = after_each_step(model, lambda _: marks.append(totals()))
    model.fit(x, y, batch_size=batch_size, callbacks=[note], **{"verbose": 0} | options)
    steps = [after - before for before, after in itertools.pairwise(marks)]
    return min(steps, key=lambda step: step["bytes_to_gpu"] + step["bytes_from_gpu"])
