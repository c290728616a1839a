"""A session keeps one kernel for each name of a stateful node, though its runs are cut in different ways."""

import numpy as np
import tensorflow as tf
from oracle import assert_close, ballast, floats, watch

v1 = tf.compat.v1


def test_clusters_of_two_runs_read_variables_of_two_types():
    with watch() as activity, tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder("float32", [3])
        variables = tf.Variable(floats(3)), tf.Variable(np.arange(3))
        results = [ballast(x + tf.cast(variable + 1, "float32")) + 1 for variable in variables]
        session.run(v1.global_variables_initializer())
        actual = [session.run(result, {x: np.ones(3)}) for result in results]
    assert_close(actual, [ballast(np.float32(2 + values)) + 1 for values in (floats(3), np.arange(3))], 1e-5)
    assert activity.calls == 2


def test_an_update_is_compiled_in_one_run_and_not_in_another():
    with watch() as activity, tf.Graph().as_default(), v1.Session() as session:
        variable = tf.Variable(floats(3, low=1))
        step = ballast(variable * 2)
        update = variable.assign_sub(step, read_value=False)
        compiled = tf.group(update)
        session.run(variable.initializer)
        session.run(compiled)
        session.run(update, {step: np.ones(3)})
        session.run(compiled)
        actual = session.run(variable)
    expected = floats(3, low=1) - ballast(2 * floats(3, low=1)) - 1
    assert_close(actual, expected - ballast(2 * expected), 1e-4)
    assert activity.calls == 2
