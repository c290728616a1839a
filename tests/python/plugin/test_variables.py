"""Variables are read before a cluster and written after it, and nobody can tell."""

import concurrent.futures
import random

import numpy as np
import pytest
import tensorflow as tf
from oracle import assert_close, ballast, compare_with_state, floats, watch

X = floats(3, 4, low=1)
STATE = [floats(3, 4, seed=1), floats(3, 4, seed=2)]


def test_each_variable_is_read_and_written_once():
    def step(a, b, x):
        before = a * 1.5
        a.assign_add(ballast(x))
        b.assign(a + b)
        a.assign_sub(b * 0.5)
        return before, a.read_value(), b * a

    activity = compare_with_state(step, STATE, X)
    assert len(activity.clusters) == 1
    assert (activity.around["ReadVariableOp"], activity.around["AssignVariableOp"]) == (2, 2)


def test_values_that_only_pass_through():
    def step(a, b, x):
        old_a, old_b = a.read_value(), b.read_value()
        a.assign(old_b)
        b.assign(old_a)
        return old_a, a.read_value(), ballast(x)

    assert compare_with_state(step, STATE, X).calls == 3


def test_a_variable_that_is_only_overwritten_is_not_read():
    activity = compare_with_state(lambda a, x: a.assign(ballast(x)) + 1, STATE[:1], X)
    assert activity.around["ReadVariableOp"] == 0


def test_a_result_may_be_an_input_in_another_shape():
    variable = tf.Variable(X, shape=tf.TensorShape(None))

    @tf.function
    def turn(x):
        variable.assign(tf.reshape(variable, tf.shape(variable)[::-1]))
        return ballast(x)

    with watch() as activity:
        for _ in range(3):
            turn(X)
    assert "Reshape" in activity.claimed
    assert_close(variable, X.reshape(4, 3))


def test_results_are_not_changed_by_later_steps():
    variable = tf.Variable(X)
    step = tf.function(lambda x: variable.assign(ballast(x) + variable).read_value())
    results = [step(X) for _ in range(4)]
    variable.assign_add(X)
    variable.scatter_nd_update([[0, 0]], [9.0])
    assert_close(results, [X + ballast(X) * count for count in range(1, 5)], 1e-5)


def test_a_weight_that_changes_between_calls_is_seen():
    weight = tf.Variable(floats(40, 50))
    x = floats(3, 40)
    layer = tf.function(lambda x: ballast(tf.exp(x @ weight / 99)))
    for change in (lambda: weight.assign_add(weight), lambda: weight.scatter_nd_add([[1, 2]], [9.0])) * 2:
        for _ in range(3):
            assert_close(layer(x), layer.python_function(x), 1e-5)
        change()


def test_order_is_kept_around_ops_that_stay_with_tensorflow():
    def step(a, b, x):
        with tf.control_dependencies([a.assign_add(ballast(x), read_value=False)]):
            seen = tf.py_function(lambda: a.numpy() + b.assign(X).numpy(), [], "float32")
        with tf.control_dependencies([seen]):
            a.assign(ballast(b + 3) * a)
            return seen, a + b

    assert len(compare_with_state(step, STATE, X).clusters) == 2


def test_order_through_data_alone_is_kept():
    def step(a, x):
        with tf.control_dependencies([a.assign(ballast(x) + a, read_value=False)]):
            token = x * 2
        return tf.py_function(lambda _: a.numpy(), [token], "float32")

    assert compare_with_state(step, STATE[:1], X, steps=50).calls == 50


def test_writes_that_only_a_control_edge_keeps_are_not_pruned():
    total = tf.Variable(X)

    @tf.function
    def step(x):
        total.assign_add(ballast(x))
        return tf.reduce_sum(x)

    # Run as an op, a function loses every node that its results do not wait for.
    function = step.get_concrete_function(X)
    with watch() as activity:
        tf.raw_ops.StatefulPartitionedCall(args=[X, *function.captured_inputs], Tout=["float32"], f=function)
    assert activity.calls == 1
    assert_close(total, X + ballast(X))


def test_scatter_updated_variables_stay_with_tensorflow():
    def step(table, x):
        table.assign_sub(ballast(x))
        table.scatter_add(tf.IndexedSlices(ballast(table + 9)[:2], tf.constant([2, 2])))
        return ballast(table + 9)

    activity = compare_with_state(step, STATE[:1], X)
    assert "in place" in activity.left["AssignSubVariableOp"]
    assert activity.calls > 0


@pytest.mark.parametrize("seed", range(24))
def test_a_random_program_of_reads_writes_and_obstacles(seed):
    def step(a, b, c, x):
        choose = random.Random(seed).choice
        values = [x]
        actions = [
            lambda v, y, z: v.read_value(),
            lambda v, y, z: tf.tanh(v * y + z),
            lambda v, y, z: tf.sin(y) * 0.5 - z / 3,
            lambda v, y, z: tf.identity(y),
            lambda v, y, z: v.assign(y, read_value=False),
            lambda v, y, z: v.assign_add(tf.sin(y)).read_value(),
            lambda v, y, z: v.assign_sub(tf.cos(y), read_value=False),
        ]
        obstacles = [
            lambda v, y, z: tf.math.bessel_i0e(y),
            lambda v, y, z: tf.cond(x[0, 0] > 0, lambda: y + v, lambda: z),
            lambda v, y, z: c.scatter_nd_add([[1]], tf.sin(y[:1])).read_value(),
        ]
        for _ in range(40):
            result = choose(actions * 3 + obstacles)(choose([a, b, c]), choose(values), choose(values[-3:]))
            if isinstance(result, tf.Tensor):
                values.append(result)
        return values[::3]

    assert compare_with_state(step, [*STATE, X], X, steps=2).calls > 0


def test_counters_lose_nothing_across_threads():
    count, totals = tf.Variable(0, dtype="int64"), tf.Variable(np.zeros((3, 4), "float32"))

    @tf.function
    def step(x):
        count.assign_add(1)
        totals.assign_add(tf.cast(ballast(x) < 99, "float32"))
        return count + 1, totals * 2

    with watch() as activity:
        step(X)
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        list(pool.map(step, [X] * 999))
    assert activity.around["AssignAddVariableOp"] == 2
    assert_close([count, totals], [np.int64(1000), np.full((3, 4), 1000, "float32")])


def test_an_update_of_another_shape_is_rejected_and_changes_nothing():
    variable = tf.Variable(X)
    spec = tf.TensorSpec(None, "float32")
    step = tf.function(
        lambda x: variable.assign_sub(ballast(x) * tf.reduce_sum(variable)), input_signature=[spec]
    )
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"\[3,4\] and \[4\]"):
        step(X[0])
    assert_close(variable, X)
