"""The models of the self-test, in plain numpy. Each takes its weights, and returns what runs a batch."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array = NDArray[Any]
Run = Callable[..., list[Array]]

LEARNING_RATE = 0.5


def products(kernel: Array, bias: Array, *others: Array) -> Run:
    """Several, since the plugin leaves one or two to TensorFlow."""

    def run(x: Array) -> list[Array]:
        y = np.maximum(x @ kernel + bias, 0)
        for other in others:
            y = np.tanh(y @ other)
        return [y]

    return run


def convolution(kernel: Array, bias: Array) -> Run:
    def run(x: Array) -> list[Array]:
        patches = sliding_window_view(np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), (3, 3), axis=(1, 2))
        return [np.maximum(np.einsum("byxcij,ijcf->byxf", patches, kernel) + bias, 0)]

    return run


def lstm(kernel: Array, recurrent_kernel: Array, bias: Array) -> Run:
    def run(x: Array) -> list[Array]:
        h = c = np.zeros((len(x), len(recurrent_kernel)))
        outputs = []
        for step in x.swapaxes(0, 1):
            admit, keep, candidate, emit = np.split(step @ kernel + h @ recurrent_kernel + bias, 4, axis=1)
            c = _sigmoid(keep) * c + _sigmoid(admit) * np.tanh(candidate)
            h = _sigmoid(emit) * np.tanh(c)
            outputs.append(h)
        return [np.stack(outputs, axis=1)]

    return run


def train_step(*weights: Array) -> Run:
    """Two dense layers with tanh between them, under SGD on the squared error. Gives the new weights."""

    def run(x: Array, y: Array) -> list[Array]:
        hidden_kernel, hidden_bias, head_kernel, head_bias = weights
        hidden = np.tanh(x @ hidden_kernel + hidden_bias)
        by_head = 2 * (hidden @ head_kernel + head_bias - y) / y.size
        by_hidden = by_head @ head_kernel.T * (1 - hidden**2)
        gradients = [x.T @ by_hidden, by_hidden.sum(axis=0), hidden.T @ by_head, by_head.sum(axis=0)]
        for weight, gradient in zip(weights, gradients, strict=True):
            weight -= LEARNING_RATE * gradient
        return list(weights)

    return run


def _sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))
