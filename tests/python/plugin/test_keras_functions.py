"""Each of Keras's activations, losses and metrics compiles into one cluster, and gives stock's values."""

import inspect

import keras
import numpy as np
import pytest
import tensorflow as tf
from oracle import assert_close, ballast, floats, watch

IDS = np.float32([0, 1, 2, 3, 0, 1])
LABELS = np.eye(4, dtype="float32")[IDS.astype(int)]
PROBABILITIES = floats(6, 4, low=0.05, high=0.95)
# With the places where activations bend.
INPUTS = np.concatenate([floats(4, 4, low=-7, high=7), np.float32([[0, 0.5, -0.5, 1], [-1, 3, -3, 6]])])

# What the required arguments are given.
ARGUMENTS = {"num_classes": 4, "target_class_ids": [0, 1]}
ABSTRACT = {"Loss", "Reduction", "Metric", "MeanMetricWrapper", "Mean", "Sum"}
# These rescale the labels only if all are 0 or 1, and TensorFlow runs a branch that data decides.
BRANCHING = {"Hinge", "SquaredHinge"}
TAKE_IDS = ("Sparse", "Circle", "CategoricalGeneralized")


def members(module, predicate, left_out):
    return {name: member for name, member in inspect.getmembers(module, predicate) if name not in left_out}


def make(kind):
    parameters = inspect.signature(kind).parameters.values()
    required = [p.name for p in parameters if p.default is p.empty and p.kind == p.POSITIONAL_OR_KEYWORD]
    return kind(**{name: ARGUMENTS.get(name, 0.5) for name in required})


def targets(name):
    return IDS if name.startswith(TAKE_IDS) else LABELS


def check(make_function, *inputs, has_branch=False):
    """The batch size is unknown, as under `fit`. The gradient is by the last input."""

    def step_of(function):
        def step(*arguments):
            with tf.GradientTape() as tape:
                tape.watch(arguments[-1])
                result = function(*arguments)
                loss = result * (result + 1)
            return (
                result,
                tape.gradient(loss, arguments[-1], unconnected_gradients="zero"),
                ballast(arguments[-1]),
            )

        return step

    inputs = [tf.constant(x) for x in inputs]
    specs = [tf.TensorSpec([None, *x.shape[1:]]) for x in inputs]
    compiled = tf.function(step_of(make_function()), input_signature=specs, autograph=False)
    with watch() as activity:
        actual = compiled(*inputs)
    assert_close(actual, step_of(make_function())(*inputs), 2e-5)
    assert set(activity.left) <= ({"Mul", "Sub"} if has_branch else set())
    assert len(activity.clusters) == (2 if has_branch else 1)


ACTIVATIONS = members(keras.activations, inspect.isfunction, {"get", "serialize", "deserialize"})
# CTC is a loop over sparse tensors.
LOSSES = members(keras.losses, inspect.isclass, ABSTRACT | {"CTC"})
METRICS = members(keras.metrics, inspect.isclass, ABSTRACT)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activation(name):
    extra = (0.5, 0.0) if name == "threshold" else ()
    check(lambda: lambda x: ACTIVATIONS[name](x, *extra), INPUTS)


@pytest.mark.parametrize("name", LOSSES)
def test_loss(name):
    check(LOSSES[name], targets(name), PROBABILITIES, has_branch=name in BRANCHING)


@pytest.mark.parametrize("name", METRICS)
def test_metric(name):
    def make_metric():
        metric = make(METRICS[name])
        metric(targets(name), PROBABILITIES[::-1].copy())
        return lambda truth, guess: tf.stop_gradient(tf.cast(metric(truth, guess), "float32"))

    check(make_metric, targets(name), PROBABILITIES, has_branch=name in BRANCHING)


def test_upsampling():
    layers = keras.layers
    for interpolation in ("nearest", "bilinear"):
        check(lambda how=interpolation: layers.UpSampling2D((2, 3), interpolation=how), floats(2, 4, 5, 3))
    check(layers.UpSampling1D, floats(2, 4, 5))
