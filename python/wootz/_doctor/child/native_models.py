"""The models of `numpy_models`, in the native library."""

from wootz import Graph, Model, Optimizer, Value, layers, losses
from wootz._doctor.child.numpy_models import LEARNING_RATE, Array, Run


def products(kernel: Array, bias: Array, *others: Array) -> Run:
    x = Graph().input("x", (None, len(kernel)))
    y = layers.dense(x, len(bias), "relu")
    for other in others:
        y = layers.dense(y, other.shape[1], "tanh", bias=False)
    return _predictor(x, y, kernel, bias, *others)


def convolution(kernel: Array, bias: Array) -> Run:
    x = Graph().input("x", (None, None, None, kernel.shape[2]))
    return _predictor(x, layers.conv(x, len(bias), 3, "relu", padding="same"), kernel, bias)


def lstm(kernel: Array, recurrent_kernel: Array, bias: Array) -> Run:
    x = Graph().input("x", (None, None, len(kernel)))
    y = layers.recurrent(x, "lstm", len(recurrent_kernel), sequences=True).y
    return _predictor(x, y, kernel, recurrent_kernel, bias)


def train_step(*weights: Array) -> Run:
    (features, units), (_, targets) = weights[0].shape, weights[2].shape
    graph = Graph()
    x, y = graph.input("x", (None, features)), graph.input("y", (None, targets))
    guess = layers.dense(layers.dense(x, units, "tanh"), targets)
    model = _model(x, guess, *weights)
    model.compile([x, y], losses.squared_error(guess, y), Optimizer("sgd", LEARNING_RATE))

    def run(*batch: Array) -> list[Array]:
        model.train(*batch)
        return [model.get_weight(info.name) for info in model.weights]

    return run


def _predictor(x: Value, y: Value, *weights: Array) -> Run:
    model = _model(x, y, *weights)
    return lambda batch: [model.predict(batch)]


def _model(x: Value, y: Value, *weights: Array) -> Model:
    model = Model(x, y)
    for info, weight in zip(model.weights, weights, strict=True):
        model.set_weight(info.name, weight)
    return model
