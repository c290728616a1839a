"""Small models, data and callbacks that the scenarios share."""

import keras
import numpy as np
import tensorflow as tf

import wootz


def numbers(*shape, seed=0, dtype="float32"):
    return np.random.default_rng(seed).normal(size=shape).astype(dtype)


def dense_model(outputs=1, loss="mse", **options):
    model = keras.Sequential(
        [keras.layers.Dense(4, "tanh"), keras.layers.Dropout(0.3), keras.layers.Dense(outputs)]
    )
    model.compile("adam", loss, metrics=["mae"], **options)
    return model


def recurrent_model(**options):
    model = keras.Sequential([keras.Input((5, 3)), keras.layers.LSTM(4), keras.layers.Dense(1)])
    model.compile("adam", "mse", **options)
    return model


class Recorder(keras.callbacks.Callback):
    """Writes down each call that a callback gets."""

    def __init__(self):
        super().__init__()
        self.events = []


def _record_event(name):
    def record(self, *args, logs=None):
        self.events.append((name, to_numpy([*args, logs])))

    setattr(Recorder, name, record)


for _stage in ("epoch", "train", "test", "predict", "train_batch", "test_batch", "predict_batch"):
    _record_event(f"on_{_stage}_begin")
    _record_event(f"on_{_stage}_end")


def to_numpy(values):
    return tf.nest.map_structure(lambda value: value.numpy() if tf.is_tensor(value) else value, values)


def engine_calls():
    return sum(program["calls"] for program in wootz.report()["programs"])


def reasons_left():
    """Returns how often each op has been left to TensorFlow for each reason."""
    return {(row["op"], row["reason"]): row["count"] for row in wootz.report()["left_to_tensorflow"]}


def new_reasons(before):
    return [key for key, count in reasons_left().items() if count > before.get(key, 0)]


def error_class(action):
    """Returns the name of the class of error that the action raises, which it must."""
    try:
        action()
    except Exception as error:
        return type(error).__name__
    raise AssertionError("no error was raised")
