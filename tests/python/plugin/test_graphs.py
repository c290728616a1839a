"""What is claimed in which graphs, and that the rest still works beside it."""

import concurrent.futures

import numpy as np
import pytest
import tensorflow as tf
from oracle import assert_close, ballast, compare, compare_with_state, floats, integers, traced, watch
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

v1 = tf.compat.v1
X = floats(3, 4, low=1)


def positive(x):
    return ballast(tf.abs(x) + 1)


def test_work_before_and_after_a_branch_is_claimed():
    def function(x, flag):
        y = tf.cond(
            flag, lambda: tf.exp(positive(x)), lambda: tf.cond(x[0, 0] > 0, lambda: -x, lambda: x / 3)
        )
        return positive(y * positive(x))

    # The last sine's argument is near 6, where one rounding of it moves the result by up to 6.5e-6.
    activity = compare(function, (X, True), (X, False), (-X, False), tolerance=1e-5)
    assert len(activity.clusters) == 2
    assert "too few" in activity.left["Exp"]


def test_work_after_a_many_way_branch_is_claimed():
    def function(x, way):
        return positive(tf.switch_case(way, [lambda: -x, lambda: tf.exp(x), lambda: x * x]))

    assert "Abs" in compare(function, *[(X, np.int32(way)) for way in range(3)]).claimed


def test_a_branch_that_is_not_taken_does_not_run():
    def function(x, index):
        return tf.cond(index < 3, lambda: positive(tf.gather(x, index)), lambda: x[0])

    compare(function, (X, np.int32(1)), (X, np.int32(7)))


def test_work_around_nested_loops_and_their_gradient():
    def function(x, count):
        def repeat(body, start):
            return tf.while_loop(lambda i, _: i < count, lambda i, y: (i + 1, body(y)), (0, start))[1]

        with tf.GradientTape() as tape:
            tape.watch(x)
            scale = positive(x)  # It reaches the loop's result only by the edge that closes the loop.
            result = positive(repeat(lambda y: repeat(lambda z: tf.tanh(z * scale), y), x))
        return result, tape.gradient(result, x)

    activity = compare(function, (X, np.int32(0)), (X, np.int32(3)), tolerance=1e-5)
    assert len(activity.clusters) >= 3
    assert "While" in activity.left


def test_variables_that_a_loop_updates():
    def step(a, b, x):
        a.assign_add(positive(x))
        for _ in tf.range(3):
            a.assign(a * 0.5 + b)
        b.assign(positive(a))
        return a + b

    assert compare_with_state(step, [X, X], X).calls > 0


def test_an_assertion_guards_what_follows_it():
    def function(x, index):
        with tf.control_dependencies([tf.debugging.assert_less(index, 3, "past the end")]):
            return positive(tf.gather(x, index))

    assert len(compare(function, (X, np.int32(1))).clusters) == 2
    with pytest.raises(tf.errors.InvalidArgumentError, match="past the end"):
        traced(function, X, np.int32(3))(X, np.int32(3))


@pytest.mark.parametrize("guards_work", [False, True])
def test_an_assertion_on_shapes_splits_nothing_and_is_never_lost(guards_work):
    @tf.function(input_signature=[tf.TensorSpec([None, None])] * 2)
    def function(x, y):
        x = positive(x) if guards_work else x
        with tf.control_dependencies([tf.debugging.assert_equal(tf.shape(x) + 1, tf.shape(y) + 1, "unlike")]):
            return positive(x) if guards_work else tf.identity(x)

    with watch() as activity:
        function(X, X)
    assert not guards_work or (activity.calls, activity.around["Assert"]) == (1, 0)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"(?s)unlike.*\[4.5\].*\[3.5\]"):
        function(X, X[:2])


def test_a_large_constant_that_waits_splits_nothing():
    def function(x):
        y = positive(x)
        with tf.control_dependencies([y]):
            table = tf.constant(floats(400, 3, 4))
        return positive(y * table)

    assert compare(function, (X,), tolerance=1e-5).calls == 1


def test_an_op_without_a_kernel_splits_a_cluster_in_two():
    activity = compare(lambda x: positive(tf.math.cumulative_logsumexp(positive(x))), (X,), tolerance=1e-5)
    assert len(activity.clusters) == 2
    assert activity.left == {"CumulativeLogsumexp": "Wootz has no kernel for it"}


def test_a_few_ops_are_not_worth_a_cluster():
    with watch() as activity:
        tf.function(lambda x: tf.sin(x) + x)(X)
    assert activity.calls == 0
    assert "too few" in activity.left["Sin"]


@pytest.mark.parametrize("dtype", ["float64", "float16", "bfloat16", "complex64", "uint8", "uint64"])
def test_other_types_are_never_narrowed(dtype):
    def function(x):
        y = tf.cast(x, dtype)
        return y + tf.reverse(y, [0])

    with watch() as activity:
        result = traced(function, X)(X)
    np.testing.assert_array_equal(result, function(X))
    assert dtype in activity.left["AddV2"]


def test_sizes_that_come_from_data_do_not_cause_compilations():
    def function(x, length):
        return tf.reduce_sum(tf.range(length)), positive(tf.gather(x[0], tf.where(x[0] > 0)))

    cases = [(floats(1, 9, seed=seed), np.int32(seed)) for seed in range(8)]
    activity = compare(function, *cases)
    assert activity.compilations == 1
    assert "from data" in activity.left["Range"]
    assert "depends on data" in activity.left["Abs"]


def test_each_shape_is_compiled_once():
    activity = compare(
        lambda x: tf.reshape(x, [tf.shape(x)[0] * 2, -1]), *[(floats(n, 4),) for n in (1, 2, 1, 2)]
    )
    assert (activity.compilations, activity.calls) == (2, 4)


def test_large_constants_are_not_copied_into_the_cluster():
    table = floats(100, 100)
    activity = compare(lambda ids: tf.gather(table, ids) * 3, (integers(5, low=0),))
    assert activity.around["Const"] == 1


def test_other_random_algorithms_and_stateful_draws_stay_with_tensorflow():
    def function(seed):
        return tf.random.stateless_uniform([5], seed, alg="threefry"), tf.random.uniform([5])

    with watch() as activity, pytest.raises(tf.errors.InvalidArgumentError):
        traced(function, integers(2))(integers(2))
    assert "Philox" in activity.left["StatelessRandomUniformV2"]
    assert "RandomUniform" in activity.left


def test_a_long_chain():
    def function(x):
        for _ in range(600):
            x = tf.sin(x) + 0.5
        return x

    assert compare(function, (X,), tolerance=1e-5).calls == 1


def test_nodes_with_our_names():
    def function(x):
        return tf.math.cumulative_logsumexp(
            tf.math.cumulative_logsumexp(x, name="wootz_cluster_0"), name="wootz__cluster_0"
        )

    assert compare(function, (X,)).calls == 1


def test_a_graph_with_a_queue_is_left_alone():
    queue = tf.queue.FIFOQueue(1, "float32")

    @tf.function
    def round_trip(x):
        queue.enqueue(ballast(x))
        return ballast(queue.dequeue())

    with watch() as activity:
        assert_close(round_trip(X), ballast(ballast(X)), 1e-5)
    assert activity.calls == 0
    assert "may block" in activity.left["Sin"]


@pytest.mark.parametrize("applies_a_model", [False, True])
def test_map_functions_of_a_dataset(applies_a_model):
    rows = floats(40, 5, low=1)
    scale = tf.Variable(2.0) if applies_a_model else 2.0
    dataset = tf.data.Dataset.from_tensor_slices(rows).map(lambda x: ballast(x) * scale, num_parallel_calls=4)
    with watch() as activity:
        assert_close(tf.concat(list(dataset.batch(8).prefetch(2)), 0), ballast(rows) * 2)
    assert activity.calls == (40 if applies_a_model else 0)


def test_many_threads_with_many_shapes():
    compiled = traced(lambda x: tf.nn.softmax(x @ tf.transpose(x)), X)
    inputs = [floats(rows, 4) for rows in (1, 17, 200, 201)] * 20
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        assert_close(list(pool.map(compiled, inputs)), [tf.nn.softmax(x @ x.T) for x in inputs], 1e-5)


class Layer(tf.Module):
    def __init__(self):
        self.weight = tf.Variable(floats(4, 4))

    @tf.function(input_signature=[tf.TensorSpec([3, 4])])
    def __call__(self, x):
        with tf.device("/CPU:0"):
            return positive(x @ self.weight)


def test_nothing_of_ours_is_frozen_converted_or_saved(tmp_path):
    layer = Layer()
    with watch() as activity:
        expected = layer(X)
    assert activity.calls == 1

    function = layer.__call__.get_concrete_function()
    frozen = convert_variables_to_constants_v2(function)
    lite = tf.lite.TFLiteConverter.from_concrete_functions([function], layer).convert()
    tf.saved_model.save(layer, str(tmp_path))
    for saved in (
        frozen.graph.as_graph_def().SerializeToString(),
        lite,
        (tmp_path / "saved_model.pb").read_bytes(),
    ):
        assert b"Wootz" not in saved

    with watch() as activity:
        assert_close([frozen(tf.constant(X)), tf.saved_model.load(str(tmp_path))(X)], [expected] * 2)
    assert activity.calls == 2


def test_a_session_trains():
    with tf.Graph().as_default(), v1.Session() as session:
        x = v1.placeholder("float32", [None, 4])
        weight = tf.Variable(floats(4, 4))
        loss = tf.reduce_mean(tf.square(tf.tanh(x @ weight) - 0.5))
        train = tf.group(weight.assign_sub(tf.gradients(loss, weight)[0], read_value=False))
        session.run(weight.initializer)
        with watch() as activity:
            losses = [session.run([loss, train], {x: X})[0] for _ in range(3)]
        trained = session.run(weight)
    assert activity.calls >= 3

    weight = tf.Variable(floats(4, 4))
    for ours in losses:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(tf.tanh(X @ weight) - 0.5))
        weight.assign_sub(tape.gradient(loss, weight))
        assert_close(ours, loss, 1e-5)
    assert_close(trained, weight, 1e-5)


def test_a_session_may_feed_and_fetch_any_node():
    with tf.Graph().as_default(), v1.Session() as session:
        unfed, fed = v1.placeholder("float32"), v1.placeholder("float32")
        scale = tf.constant(2.0)
        middle = positive(unfed)
        end = positive(middle * scale) + positive(fed)
        with watch() as activity:
            results = [
                session.run(end, {middle: X, fed: X}),
                session.run([end, middle], {middle: X, fed: X})[0],
                session.run(end, {middle: X / 2, scale: 4.0, fed: X}),
            ]
    assert activity.calls >= 3
    assert_close(results, [positive(X * 2) + positive(X)] * 3)


def test_a_session_makes_the_writes_that_a_fetch_waits_for():
    with tf.Graph().as_default(), v1.Session() as session:
        x, total = v1.placeholder("float32"), tf.Variable(X)
        with tf.control_dependencies([total.assign_add(positive(x), read_value=False)]):
            result = tf.math.cumulative_logsumexp(tf.identity(x))
        session.run(total.initializer)
        with watch() as activity:
            session.run(result, {x: X})
        written = session.run(total)
    assert activity.calls == 1
    assert_close(written, X + positive(X))


def test_a_session_with_reference_variables_is_left_alone():
    with tf.Graph().as_default(), v1.Session() as session:
        variable = v1.Variable(X, use_resource=False)
        session.run(variable.initializer)
        with watch() as activity:
            result = session.run(variable.assign(positive(variable)))
    assert_close(result, positive(X))
    assert "reference variables" in activity.left["Sin"]
