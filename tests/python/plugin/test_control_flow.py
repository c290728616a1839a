"""Loops and branches give what stock TensorFlow gives, whether they are raised or left to it."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers, ops
from oracle import floats, integers, to_numpy, watch
from support import assert_same

OPS = {
    "EmptyTensorList",
    "TensorListElementShape",
    "TensorListFromTensor",
    "TensorListGetItem",
    "TensorListLength",
    "TensorListPopBack",
    "TensorListPushBack",
    "TensorListReserve",
    "TensorListResize",
    "TensorListSetItem",
    "TensorListStack",
}

X = floats(5, 7, 3, low=-1, high=1)
W = floats(3, 3, low=-1, high=1)


def observed(scenario, *arguments):
    """Runs in a worker. Gives a scenario's results, and what the plugin did, if it is on."""
    with watch() as activity:
        results = to_numpy(globals()[scenario](*arguments))
    return results, activity.__dict__


def check(twins, scenario, *arguments, tolerance=2e-5):
    (expected, _), (actual, activity) = twins.run(observed, scenario.__name__, *arguments)
    assert_same(actual, expected, tolerance)
    return activity


def assert_raised(activity):
    assert "While" not in activity["left"], activity["left"]["While"]
    assert activity["calls"] > 0
    assert not any(op.startswith("TensorList") or op == "Enter" for op in activity["around"])


def repeat(count, step, *states):
    """Gives the states after `states = step(t, *states)` for each t below `count`."""
    return tf.while_loop(lambda t, *_: t < count, lambda t, *now: (t + 1, *step(t, *now)), (0, *states))[1:]


def loosely(count, step, state):
    free = (tf.TensorShape([]), tf.TensorShape(None))
    return tf.while_loop(lambda t, _: t < count, lambda t, y: (t + 1, step(t, y)), (0, state), free)[1]


def length(x):
    return tf.shape(x)[1]


def sliced(x, w):
    return repeat(length(x), lambda t, h: [tf.tanh(x[:, t] + h @ w)], x[:, 0])[0]


def sliced_backwards(x, w):
    return repeat(length(x), lambda t, h: [tf.tanh(x[:, length(x) - 1 - t] + h @ w)], x[:, 0])[0]


def gathered(x, w):
    rows = tf.transpose(x, [1, 0, 2])
    return repeat(length(x), lambda t, h: [tf.sin(tf.gather(rows, t) @ w) * h], x[:, 0])[0]


def scanned(x, w):
    return tf.scan(lambda h, row: tf.tanh(row @ w + h), tf.transpose(x, [1, 0, 2]))


def mapped(x, w):
    return tf.map_fn(lambda matrix: tf.nn.softmax(matrix @ w) * tf.reduce_sum(matrix), x)


def appended(x, w):
    def step(t, h, outputs):
        h = tf.tanh(h @ w + tf.cast(t, "float32") / 9)
        return h, outputs.write(outputs.size(), h)

    return repeat(length(x), step, x[:, 0], tf.TensorArray("float32", 0, dynamic_size=True))[1].stack()


def looks_back(x, w):
    def step(t, outputs):
        return [outputs.write(t + 2, tf.tanh(outputs.read(t) @ w + outputs.read(t + 1)))]

    start = tf.TensorArray("float32", length(x) + 2, clear_after_read=False)
    return repeat(length(x), step, start.write(0, x[:, 0]).write(1, x[:, 1]))[0].stack()


def mixes_rows(x, w):
    def step(t, h, loss):
        h = tf.tanh((h - tf.reduce_mean(h, 0)) @ w + x[:, t])
        return h, loss + tf.reduce_mean(h * h)

    h, loss = repeat(length(x), step, x[:, 0], 0.0)
    return h * loss


def widens_once(x, w):
    return loosely(length(x), lambda t, h: tf.tanh(h * 0.5 + x[:, t] @ w), tf.reduce_sum(w))


def prefixes(x, w):
    return repeat(length(x), lambda t, h: [tf.tanh(h @ w + tf.reduce_sum(x[:, : t + 1], 1))], x[:, 0])[0]


def split_by_tensorflow(x, w):
    return tf.math.bessel_i0e(scanned(x, w))


def with_gradients(name, order):
    function = globals()[name]

    def derivatives(x, w, order):
        if order == 0:
            return [function(x, w)]
        with tf.GradientTape() as tape:
            tape.watch([x, w])
            results = derivatives(x, w, order - 1)
            loss = sum(tf.reduce_mean(tf.square(result - 0.5)) for result in results)
        return [*results, *map(tf.convert_to_tensor, tape.gradient(loss, [x, w]))]

    specs = [tf.TensorSpec([None, None, 3]), tf.TensorSpec([3, 3])]
    traced = tf.function(lambda x, w: derivatives(x, w, order), input_signature=specs, autograph=False)
    return [traced(x, W) for x in (X, X[:1, :2], floats(37, 40, 3, low=-0.2, high=0.2))]


@pytest.mark.parametrize(
    "function",
    [sliced, sliced_backwards, gathered, scanned, mapped, appended, looks_back, mixes_rows, prefixes],
)
def test_a_loop_and_its_gradient_are_raised(twins, function):
    assert_raised(check(twins, with_gradients, function.__name__, 1, tolerance=1e-4))


@pytest.mark.parametrize("function", [sliced, gathered])
def test_gradients_of_gradients(twins, function):
    assert_raised(check(twins, with_gradients, function.__name__, 2, tolerance=1e-4))


def test_lists_go_from_cluster_to_cluster(twins):
    activity = check(twins, with_gradients, "split_by_tensorflow", 1, tolerance=1e-4)
    assert_raised(activity)
    assert any("_WootzUnpackList" in cluster for cluster in activity["clusters"])


def nested(x, w):
    def step(t, h):
        return repeat(3, lambda _, y: [tf.tanh(y @ w + x[:, t])], h)

    return repeat(length(x), step, x[:, 0])[0]


def triangular(x, w):
    return repeat(length(x), lambda t, h: repeat(t, lambda _, y: [tf.tanh(y @ w)], h + x[:, t]), x[:, 0])[0]


def alternating(x, w):
    def step(t, h):
        return [tf.cond(t % 3 == 0, lambda: tf.tanh(h @ w), lambda: h * 0.5) + x[:, t]]

    return repeat(length(x), step, x[:, 0])[0]


def chosen_by_shape(x, w):
    return tf.cond(length(x) > 2, lambda: scanned(x, w)[2], lambda: x[:, 0, :1])


@pytest.mark.parametrize("function", [nested, triangular, alternating, chosen_by_shape, widens_once])
def test_loops_and_branches_within_each_other_are_raised(twins, function):
    assert_raised(check(twins, with_gradients, function.__name__, 0))


def until_small(x, w):
    return tf.while_loop(lambda y: tf.reduce_max(tf.abs(y)) > 0.01, lambda y: [tf.tanh(y @ w) * 0.1], [x])[0]


def growing(x, w):
    return loosely(length(x), lambda _, rows: tf.concat([rows, tf.tanh(x[0] @ w)], 0), x[0])


def branching_on_data(x, w):
    def step(_, h):
        return [tf.cond(h[0, 0] > 0, lambda: tf.tanh(h @ w), lambda: -h)]

    return repeat(length(x), step, x[:, 0])[0]


def drawing(x, w):
    return repeat(length(x), lambda _, h: [h @ w + tf.floor(tf.random.uniform([]))], x[:, 0])[0]


def too_deep(x, w, depth=5):
    return repeat(2, lambda _, y: [too_deep(y, w, depth - 1)], x)[0] if depth else tf.tanh(x @ w)


def too_long(x, w):
    return tf.while_loop(lambda t, _: (t < 2**20 + 1) & (t < 3), lambda t, y: (t + 1, y @ w), (length(x), x))[
        1
    ]


@pytest.mark.parametrize(
    ("function", "order", "reason"),
    [
        (until_small, 1, "data decides"),
        (growing, 0, "changes size"),
        (branching_on_data, 0, "data decides"),
        (drawing, 0, "RandomUniform"),
        (too_deep, 0, "nested more than 4"),
        (too_long, 0, "more than 1048576 steps"),
        (nested, 1, "list"),
        (alternating, 1, "a branch that stays"),
        (scanned, 2, "list"),
    ],
)
def test_what_cannot_be_raised_is_declined_with_a_reason(twins, function, order, reason):
    activity = check(twins, with_gradients, function.__name__, order, tolerance=1e-4)
    assert any(reason in given for given in activity["reasons"]["While"])


def failures():
    def attempt(function):
        try:
            traced = tf.function(function, input_signature=[tf.TensorSpec(None)], autograph=False)
            return traced(X[0]).numpy().sum()
        except tf.errors.InvalidArgumentError:
            return -99.0

    def array(x):
        return tf.TensorArray("float32", 0, infer_shape=False).unstack(x)

    return [
        attempt(lambda x: repeat(8, lambda t, y: [y + x[t]], x[0])[0]),
        attempt(lambda x: repeat(8, lambda t, y: [y + tf.gather(x, t)], x[0])[0]),
        attempt(lambda x: repeat(8, lambda t, y: [y + array(x).read(t)], x[0])[0]),
        attempt(lambda x: repeat(8, lambda t, a: [a.write(t, x[0])], array(x))[0].stack()),
        attempt(lambda x: repeat(3, lambda t, a: [a.write(t, x[:2])], array(x))[0].stack()),
        attempt(lambda x: repeat(2, lambda _, y: [y @ x], x)[0]),
        attempt(lambda x: repeat(tf.shape(x)[0] - 7, lambda _, y: [y @ x], x)[0]),
    ]


def test_errors_are_stocks_and_a_loop_of_no_steps_has_none(twins):
    assert not check(twins, failures)["left"].get("While")
    assert [float(result) == -99 for result in failures()] == [True] * 6 + [False]


class GatedCell(layers.Layer):
    state_size = 6

    def build(self, input_shape):
        self.w = self.add_weight(shape=(input_shape[-1], 12))
        self.u = self.add_weight(shape=(6, 12))
        self.b = self.add_weight(shape=(12,))

    def call(self, x, states):
        gate, new = ops.split(x @ self.w + states[0] @ self.u + self.b, 2, axis=-1)
        h = ops.sigmoid(gate) * states[0] + ops.tanh(new)
        return h, [h]


RECURRENT = {
    "own cell": lambda: layers.RNN(GatedCell()),
    "stacked cells": lambda: layers.RNN([GatedCell(), layers.GRUCell(5)], go_backwards=True),
    "lstm": lambda: layers.Bidirectional(layers.LSTM(5, dropout=0.2, recurrent_dropout=0.2)),
    "gru": lambda: layers.GRU(5, return_sequences=True, recurrent_dropout=0.2, reset_after=False),
    "simple": lambda: layers.SimpleRNN(5, return_sequences=True, zero_output_for_mask=True),
}
IDS = integers(11, 6, low=0, high=4)


def build(kind):
    model = keras.Sequential([layers.Embedding(4, 9, mask_zero=True), RECURRENT[kind](), layers.Dense(1)])
    model.build(IDS.shape)
    return model


def own_steps(model, variables):
    @tf.function(input_signature=[tf.TensorSpec([None, 6], "int32")])
    def step(ids):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(model(ids) - 1))
        for variable, gradient in zip(variables, tape.gradient(loss, variables), strict=True):
            variable.assign_sub(0.1 * tf.convert_to_tensor(gradient))
        return loss

    return [step(IDS), step(IDS[:3]), step(IDS)], [variable.numpy() for variable in variables]


def train_in_own_function(kind):
    model = build(kind)
    return own_steps(lambda ids: model(ids, training=True), model.trainable_variables)


@pytest.mark.parametrize("kind", RECURRENT)
def test_recurrent_layers_in_the_users_own_function(twins, kind):
    activity = check(twins, train_in_own_function, kind)
    assert_raised(activity)
    assert activity["calls"] == 3


def fit_own_cell():
    model = build("own cell")
    model.compile("adam", "mse")
    history = model.fit(IDS, floats(11, 1), batch_size=4, shuffle=False, verbose=0).history
    return history["loss"], model.get_weights(), model.predict(IDS, verbose=0)


def test_an_own_cell_under_fit(twins):
    assert_raised(check(twins, fit_own_cell))


def use_saved_model(folder, trains):
    model = build("own cell")
    module = tf.Module()
    module.weights = [variable.value for variable in model.trainable_variables]
    module.serve = tf.function(model, input_signature=[tf.TensorSpec([None, 6], "int32")])
    path = folder / str(np.random.default_rng().integers(1 << 60))
    tf.saved_model.save(module, str(path))
    loaded = tf.saved_model.load(str(path))
    return own_steps(loaded.serve, list(loaded.weights)) if trains else loaded.serve(IDS)


@pytest.mark.parametrize("trains", [False, True])
def test_a_loaded_saved_model(twins, tmp_path, trains):
    assert_raised(check(twins, use_saved_model, tmp_path, trains))


def tape_outside_the_function():
    w = tf.Variable(W)
    with tf.GradientTape() as tape:
        result = tf.function(lambda x: scanned(x, w), autograph=False)(X)
    return result, tape.gradient(result, w)


def test_lists_that_leave_their_function_stay_with_tensorflow(twins):
    assert "from one function to another" in check(twins, tape_outside_the_function)["left"]["While"]


def run_a_session():
    with tf.Graph().as_default(), tf.compat.v1.Session() as session:
        x, w = tf.compat.v1.placeholder("float32", [None, None, 3]), tf.Variable(W)
        loss = tf.reduce_mean(tf.square(scanned(x, w)))
        train = tf.group(w.assign_sub(tf.gradients(loss, w)[0], read_value=False))
        session.run(w.initializer)
        return [session.run([loss, train], {x: X})[0] for _ in range(3)], session.run(w)


def test_a_session(twins):
    assert_raised(check(twins, run_a_session))


def several_steps_per_execution(kind):
    model = (
        build(kind)
        if kind
        else keras.Sequential([keras.Input([6]), layers.Dense(4, "tanh"), layers.Dense(1)])
    )
    model.compile("adam", "mse", steps_per_execution=2)
    model.optimizer.build(model.trainable_variables)
    steps = tf.function(lambda batches: stock_steps(model, batches))
    batches = iter(tf.data.Dataset.from_tensor_slices((IDS, floats(11, 1))).batch(4))
    return steps(batches), steps(batches), model.get_weights(), model.optimizer.iterations.value


def stock_steps(model, batches):
    """The loop of `steps_per_execution`: the step is in a branch in a loop, beside an iterator."""
    loss = 0.0
    for _ in tf.range(model.steps_per_execution):
        batch = batches.get_next_as_optional()
        if batch.has_value():
            loss = model.train_step(batch.get_value())["loss"]
    return loss


@pytest.mark.parametrize("kind", [None, "own cell"])
def test_a_step_inside_a_loop_and_a_branch_is_one_cluster(twins, kind):
    activity = check(twins, several_steps_per_execution, kind)
    assert activity["calls"] == 3
    assert not {"MatMul", "Sqrt", "TensorListPushBack"} & set(activity["around"])


def writes_in_branches():
    a, b = tf.Variable(W), tf.Variable(W)

    def churn(variable):
        y = variable
        for _ in range(8):
            y = tf.sin(y) * 0.9
        return variable.assign(y + 0.1)

    @tf.function
    def step(count, flag):
        for t in tf.range(count):
            churn(a) if (t % 2 == 0) == flag else churn(b)
            b.assign_add(a)
        return a + b

    return [step(tf.constant(count), tf.constant(flag)) for count in (0, 1, 4) for flag in (False, True)]


def test_clusters_in_a_loop_and_its_branches_run_just_when_their_nodes_would(twins):
    assert check(twins, writes_in_branches)["calls"] == 10
