"""Losses, for each element or row. `Model.compile` takes their mean, and takes any other float value too."""

from wootz import _native
from wootz._graph import Value, handle

__all__ = ["absolute_error", "binary_cross_entropy", "cross_entropy", "huber", "squared_error"]


def _loss(kind: _native.Loss, predictions: Value, targets: Value) -> Value:
    return Value(_native.loss(kind, handle(predictions, "predictions"), handle(targets, "targets")))


def squared_error(predictions: Value, targets: Value) -> Value:
    """The targets have the very shape of the predictions."""
    return _loss(_native.Loss.squared_error, predictions, targets)


def absolute_error(predictions: Value, targets: Value) -> Value:
    """The targets have the very shape of the predictions."""
    return _loss(_native.Loss.absolute_error, predictions, targets)


def huber(predictions: Value, targets: Value) -> Value:
    """Half the squared error up to an error of 1, and a straight line from there."""
    return _loss(_native.Loss.huber, predictions, targets)


def cross_entropy(logits: Value, targets: Value) -> Value:
    """A loss for each row along the last axis. The targets are ids, or rows of probabilities."""
    return _loss(_native.Loss.cross_entropy, logits, targets)


def binary_cross_entropy(logits: Value, targets: Value) -> Value:
    """The targets are probabilities, with the very shape of the logits."""
    return _loss(_native.Loss.binary_cross_entropy, logits, targets)
