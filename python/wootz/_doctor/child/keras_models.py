"""The models of `numpy_models`, in the Keras that `tf.keras` stands for."""

from typing import Any

import tensorflow as tf

from wootz._doctor.child.numpy_models import LEARNING_RATE, Array, Run

layers = tf.keras.layers

# The user's keras.json may say otherwise.
tf.keras.backend.set_floatx("float32")
tf.keras.backend.set_image_data_format("channels_last")


def products(kernel: Array, bias: Array, *others: Array) -> Run:
    stack = [layers.Dense(len(bias), "relu")]
    stack += [layers.Dense(other.shape[1], "tanh", use_bias=False) for other in others]
    return _predictor((len(kernel),), stack, kernel, bias, *others)


def convolution(kernel: Array, bias: Array) -> Run:
    layer = layers.Conv2D(len(bias), 3, padding="same", activation="relu")
    return _predictor((None, None, kernel.shape[2]), [layer], kernel, bias)


def lstm(kernel: Array, recurrent_kernel: Array, bias: Array) -> Run:
    layer = layers.LSTM(len(recurrent_kernel), return_sequences=True)
    return _predictor((None, len(kernel)), [layer], kernel, recurrent_kernel, bias)


def train_step(*weights: Array) -> Run:
    (features, units), (_, targets) = weights[0].shape, weights[2].shape
    model = _model((features,), [layers.Dense(units, "tanh"), layers.Dense(targets)], *weights)
    model.compile(tf.keras.optimizers.SGD(LEARNING_RATE), "mse")

    def run(x: Array, y: Array) -> list[Array]:
        model.fit(x, y, batch_size=len(x), shuffle=False, verbose=0)
        return list(model.get_weights())

    return run


def _predictor(shape: tuple[int | None, ...], stack: list[Any], *weights: Array) -> Run:
    model = _model(shape, stack, *weights)
    return lambda batch: [model.predict(batch, batch_size=len(batch), verbose=0)]


def _model(shape: tuple[int | None, ...], stack: list[Any], *weights: Array) -> Any:
    model = tf.keras.Sequential([tf.keras.Input(shape), *stack])
    model.set_weights(weights)
    return model
