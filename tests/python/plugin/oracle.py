"""Compares a traced function with the same function run eagerly, which never reaches the plugin."""

import collections
import contextlib
import dataclasses

import numpy as np
import tensorflow as tf
from support import assert_same
from tensorflow.python.eager import context

import wootz


def floats(*shape, low=-2.0, high=2.0, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(low, high, shape).astype("float32")


def integers(*shape, low=-9, high=9, dtype="int32", seed=0):
    return np.random.default_rng([seed, *shape]).integers(low, high, shape).astype(dtype)


def flags(*shape, seed=0):
    return floats(*shape, seed=seed) > 0


@dataclasses.dataclass
class Activity:
    """What the plugin did while it was watched."""

    calls: int = 0
    compilations: int = 0
    # The ops in the body of each cluster, and those around the clusters, as TensorFlow ran them.
    clusters: list = dataclasses.field(default_factory=list)
    around: collections.Counter = dataclasses.field(default_factory=collections.Counter)
    # From the report: the reason for each op that was left to TensorFlow.
    left: dict = dataclasses.field(default_factory=dict)
    # All the reasons for each.
    reasons: dict = dataclasses.field(default_factory=dict)

    @property
    def claimed(self):
        return {op for cluster in self.clusters for op in cluster}


@tf.function
def _nothing():
    return tf.constant(0)


def _tally():
    report = wootz.report()
    counts = collections.Counter({(e["op"], e["reason"]): e["count"] for e in report["left_to_tensorflow"]})
    return counts, *(sum(p[key] for p in report["programs"]) for key in ("calls", "compilations"))


@contextlib.contextmanager
def watch():
    """Gives an Activity, which is filled in on leaving."""
    activity = Activity()
    left_before, calls_before, compilations_before = _tally()
    context.enable_run_metadata()
    # The graph of a call that failed is delivered with the next call's.
    _nothing()
    context.export_run_metadata()
    try:
        yield activity
    finally:
        graphs = context.export_run_metadata().function_graphs
        context.disable_run_metadata()
        left, calls, compilations = _tally()
        activity.calls, activity.compilations = calls - calls_before, compilations - compilations_before
        activity.left = dict((left - left_before).keys())
        for op, reason in left - left_before:
            activity.reasons.setdefault(op, []).append(reason)
        for graph in graphs:
            nodes = graph.post_optimization_graph.node
            bodies = [node.attr["body"].s for node in nodes if node.op == "WootzCluster"]
            activity.clusters += [[n.op for n in tf.compat.v1.GraphDef.FromString(b).node] for b in bodies]
            activity.around.update(node.op for node in nodes if bodies and node.op != "WootzCluster")


def ballast(x):
    """Enough work to make a cluster worth forming."""
    return tf.sin(x) * x + tf.cos(x) / x


def traced(function, *arguments):
    """Traces the function for arguments of any shape, so that Grappler can fold and reject nothing."""
    specs = [tf.TensorSpec(None, tf.as_dtype(np.asarray(argument).dtype)) for argument in arguments]

    @tf.function(input_signature=[tf.TensorSpec([], "float32"), *specs], autograph=False)
    def with_ballast(extra, *inputs):
        return function(*inputs), ballast(extra)

    return lambda *inputs: with_ballast(1.0, *inputs)[0]


def to_numpy(results):
    return [np.asarray(tf.convert_to_tensor(result)) for result in tf.nest.flatten(results)]


def assert_close(actual, expected, tolerance=2e-6):
    """Each element may be off by a few roundings of its own, or of a term near 1."""
    for ours, stock in zip(to_numpy(actual), to_numpy(expected), strict=True):
        assert (ours.dtype, ours.shape) == (stock.dtype, stock.shape)
        if stock.dtype.kind == "f":
            np.testing.assert_allclose(ours, stock, rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(ours, stock)


def compare(function, *cases, tolerance=2e-6):
    """Checks one trace of the function on each tuple of arguments, and returns the plugin's activity."""
    compiled = traced(function, *cases[0])
    with watch() as activity:
        results = [compiled(*case) for case in cases]
    for case, result in zip(cases, results, strict=True):
        assert_close(result, function(*map(tf.constant, case)), tolerance)
    return activity


def compare_with_state(function, initial_values, *arguments, steps=3):
    """Checks a few calls of `function(*variables, *arguments)`, and what they leave in the variables."""

    def run(wrap):
        variables = [tf.Variable(value) for value in initial_values]
        step = wrap(lambda *inputs: function(*variables, *inputs))
        results = [to_numpy(step(*map(tf.constant, arguments))) for _ in range(steps)]
        return results, to_numpy(variables)

    with watch() as activity:
        actual = run(tf.function)
    assert_same(actual, run(lambda step: step))
    return activity
