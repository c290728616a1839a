"""Recurrent models unlike the workloads, on synthetic data. See `serve` for how to choose one."""

import math
from dataclasses import dataclass

import keras
import numpy as np
from common import measure_fit
from keras import optimizers
from keras.layers import GRU, LSTM, Bidirectional, Dense, SimpleRNN, TimeDistributed
from serving import serve


@dataclass
class Case:
    shape: tuple  # Batch, time steps and features.
    steps: int  # Enough for a second or so on stock, so that the fixed cost of `fit` matters little.
    layers: list
    optimizer: optimizers.Optimizer
    loss: str


def softmax(classes):
    return Dense(classes, activation="softmax")


# Each case is made when it is needed, after the seed is set.
CASES = {
    "lstm_512": lambda: Case((64, 32, 128), 10, [LSTM(512), Dense(8)], optimizers.Adam(), "mse"),
    "gru_256": lambda: Case(
        (32, 50, 64), 30, [GRU(256), softmax(20)], optimizers.Nadam(), "sparse_categorical_crossentropy"
    ),
    "simple_384": lambda: Case((48, 40, 24), 50, [SimpleRNN(384), Dense(3)], optimizers.Adagrad(0.01), "mae"),
    "batch_1": lambda: Case((1, 40, 6), 250, [LSTM(64), Dense(1)], optimizers.SGD(0.01, momentum=0.9), "mse"),
    "batch_4": lambda: Case((4, 70, 13), 80, [GRU(100), Dense(2)], optimizers.AdamW(), "huber"),
    "batch_1024": lambda: Case(
        (1024, 20, 10),
        30,
        [LSTM(40), Dense(1, activation="sigmoid")],
        optimizers.Adam(),
        "binary_crossentropy",
    ),
    "recurrent_dropout": lambda: Case(
        (32, 40, 32),
        40,
        [LSTM(128, dropout=0.2, recurrent_dropout=0.2), softmax(5)],
        optimizers.RMSprop(clipnorm=1.0),
        "categorical_crossentropy",
    ),
    "reset_before": lambda: Case(
        (24, 45, 17),
        80,
        [GRU(72, reset_after=False), Dense(4)],
        optimizers.Adagrad(0.01, clipvalue=0.5),
        "log_cosh",
    ),
    "relu": lambda: Case(
        (16, 30, 5), 150, [LSTM(90, activation="relu"), Dense(1)], optimizers.SGD(0.01, clipnorm=1.0), "mse"
    ),
    "stacked": lambda: Case(
        (32, 35, 20),
        40,
        [GRU(96, return_sequences=True), LSTM(64, return_sequences=True), SimpleRNN(48), softmax(10)],
        optimizers.AdamW(global_clipnorm=1.0),
        "kl_divergence",
    ),
    "bidirectional": lambda: Case(
        (20, 50, 40),
        50,
        [Bidirectional(GRU(80, return_sequences=True)), Dense(6)],
        optimizers.Nadam(clipvalue=1.0),
        "mse",
    ),
    "time_distributed": lambda: Case(
        (32, 30, 48),
        50,
        [LSTM(100, return_sequences=True), TimeDistributed(softmax(60))],
        optimizers.Adam(amsgrad=True),
        "sparse_categorical_crossentropy",
    ),
    "stateful": lambda: Case(
        (8, 25, 3), 250, [LSTM(36, stateful=True), Dense(1)], optimizers.SGD(0.01, 0.9, nesterov=True), "mae"
    ),
}


def examples(case, output_shape):
    """Returns random inputs, and targets that the model can learn: a noisy function of them."""
    random = np.random.default_rng(1)
    x = random.standard_normal((case.steps * case.shape[0], *case.shape[1:]), "float32")
    seen = x if len(output_shape) == 3 else x[:, -1]
    scores = (
        seen @ random.standard_normal((x.shape[-1], output_shape[-1]), "float32") / math.sqrt(x.shape[-1])
    )
    # The noise keeps the loss away from zero, near which rounding alone moves it by a large fraction.
    scores += 0.5 * random.standard_normal(scores.shape, "float32")
    if case.loss == "binary_crossentropy":
        return x, (scores > 0).astype("float32")
    if case.loss == "sparse_categorical_crossentropy":
        return x, scores.argmax(-1).astype("int32")
    if case.loss in ("categorical_crossentropy", "kl_divergence"):
        return x, np.eye(output_shape[-1], dtype="float32")[scores.argmax(-1)]
    return x, scores


def matrix_flops(model):
    """Counts the multiplications and additions in the matrix products that one train step needs."""
    flops = 0
    for layer in model.layers:
        rows = math.prod(layer.input.shape[:-1])
        for weight in layer.trainable_weights:
            if weight.name in ("kernel", "recurrent_kernel"):
                # Forward, the weight's gradient and the input's, which the model's own input does not need.
                products = 2 if layer is model.layers[0] and weight.name == "kernel" else 3
                flops += products * 2 * rows * math.prod(weight.shape)
    return flops


def measure_case(name, case):
    model = keras.Sequential([keras.Input(batch_shape=case.shape), *case.layers])
    model.compile(case.optimizer, case.loss)
    x, y = examples(case, model.output_shape)
    measure_fit(model, x, y, case.shape[0], name=name, gflop=matrix_flops(model) / 1e9)


serve(CASES, measure_case)
