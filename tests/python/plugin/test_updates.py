"""The ops that are a whole optimizer step are spelled out for the engine, and follow TensorFlow's kernels."""

import inspect

import numpy as np
import pytest
import tensorflow as tf
from oracle import ballast, compare_with_state, floats, watch
from support import assert_same

SCALARS = {
    "alpha": 0.1,
    "beta1": 0.8,
    "beta1_power": 0.6,
    "beta2": 0.9,
    "beta2_power": 0.7,
    "epsilon": 0.01,
    "l1": 0.3,
    "l2": 0.2,
    "l2_shrinkage": 0.1,
    "lr": 0.1,
    "lr_power": -0.5,
    "momentum": 0.7,
    "rho": 0.9,
}
CASES = [
    *(
        (name, {})
        for name in ["AdaMax", "Adadelta", "Adagrad", "AdagradV2", "AdamWithAmsgrad", "Ftrl", "FtrlV2"]
    ),
    *((name, {}) for name in ["CenteredRMSProp", "GradientDescent", "RMSProp"]),
    *(
        (name, {"use_nesterov": flag})
        for name in ["Adam", "KerasMomentum", "Momentum"]
        for flag in (False, True)
    ),
    ("Ftrl", {"lr_power": -0.3}),
]


def updater(name, **overrides):
    """Returns a function of the op's variables and a gradient, and first values for those variables."""
    op = getattr(tf.raw_ops, f"ResourceApply{name}")
    inputs = [p.name for p in inspect.signature(op.__wrapped__).parameters.values() if p.default is p.empty]
    slots = [name for name in inputs if name not in (*SCALARS, "grad", "delta")]

    def update(*arguments):
        *variables, x = arguments
        before = variables[0] * 1
        given = SCALARS | dict.fromkeys(["grad", "delta"], tf.sin(x * before) + x)
        given |= {name: variable.handle for name, variable in zip(slots, variables, strict=True)}
        op(**{name: given[name] for name in inputs} | overrides)
        return before, variables[0] + 1

    ranges = {"var": (-2, 2), "linear": (-2, 2), "mg": (-0.5, 0.5)}
    bounds = [ranges.get(slot, (1, 2)) for slot in slots]
    return update, [floats(3, 7, low=low, high=high, seed=seed) for seed, (low, high) in enumerate(bounds)]


@pytest.mark.parametrize(("name", "options"), CASES, ids=str)
def test_update(name, options):
    activity = compare_with_state(*updater(name, **options), floats(3, 7, seed=9))
    assert activity.calls == 3
    assert not [op for op in activity.around if "Apply" in op]


MISTAKES = [
    ("Adam", {"grad": np.ones([1, 7], "float32")}),
    ("GradientDescent", {"delta": np.ones([], "float32")}),
    ("RMSProp", {"lr": np.ones([1], "float32")}),
    ("Ftrl", {"grad": np.ones([7], "float32")}),
]


@pytest.mark.parametrize(("name", "mistake"), MISTAKES, ids=str)
def test_a_mistake_is_refused_and_assigns_nothing(name, mistake):
    [(argument, value)] = mistake.items()
    _, initial = updater(name)
    variables = [tf.Variable(value) for value in initial]

    def step(unknown):
        return updater(name, **{argument: unknown})[0](*variables, floats(3, 7))

    for function in (step, tf.function(step, input_signature=[tf.TensorSpec(None)])):
        with pytest.raises(tf.errors.InvalidArgumentError):
            function(value)
    assert_same([variable.numpy() for variable in variables], initial, 0)


def test_an_update_that_the_engine_cannot_take_stays_one_op():
    def step(kept, taken, x):
        ragged = tf.reshape(tf.boolean_mask(x, tf.abs(x) < 9), [-1])
        tf.raw_ops.ResourceApplyGradientDescent(var=kept.handle, alpha=0.1, delta=ragged)
        tf.raw_ops.ResourceApplyGradientDescent(var=taken.handle, alpha=0.1, delta=ballast(x))
        return kept + taken

    activity = compare_with_state(step, [floats(5), floats(5, seed=1)], floats(5, low=1))
    assert activity.around["ResourceApplyGradientDescent"] == 1
    assert "Sub" in activity.claimed


def test_updates_in_a_loop_and_a_branch():
    update, initial = updater("Adam")

    def step(*arguments):
        tf.while_loop(lambda i: i < 3, lambda i: (update(*arguments), [i + 1])[1], [tf.constant(0)])
        tf.cond(arguments[0][0, 0] > -9, lambda: update(*arguments)[1], lambda: update(*arguments)[0])
        return update(*arguments)

    assert compare_with_state(step, initial, floats(3, 7, seed=9)).calls > 0


def test_an_optimizer_of_tensorflow_1_in_a_session():
    def train(config):
        with tf.Graph().as_default(), tf.compat.v1.Session(config=config) as session:
            x, weights = tf.compat.v1.placeholder("float32", [None, 7]), tf.Variable(floats(7, 2))
            loss = tf.reduce_mean(tf.square(tf.tanh(x @ weights) - 0.5))
            step = tf.compat.v1.train.AdamOptimizer(0.1).minimize(loss, var_list=[weights])
            session.run(tf.compat.v1.global_variables_initializer())
            return [session.run([loss, step], {x: floats(3, 7)})[0] for _ in range(4)], session.run(weights)

    without_plugin = tf.compat.v1.ConfigProto()
    without_plugin.graph_options.rewrite_options.disable_meta_optimizer = True
    with watch() as activity:
        actual = train(None)
    assert_same(actual, train(without_plugin))
    assert activity.calls >= 4
    assert "ResourceApplyAdam" not in activity.left


def update_rows(table, moment, ids, scale=0.5):
    """A sparse update as tf-keras writes it: equal ids are summed, and the moment decays whole."""
    gradient = ballast(tf.gather(table, tf.abs(ids)))
    unique, places = tf.unique(ids)
    summed = tf.math.unsorted_segment_sum(gradient, places, tf.shape(unique)[0])
    moment.assign(moment * 0.9)
    moment.scatter_add(tf.IndexedSlices(tf.square(summed) * scale, unique))
    return table.assign_sub(moment * 0.01)


TABLES = [floats(6, 3, low=1), floats(6, 3, low=0)]


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_rows_of_a_table_that_is_updated_whole_are_dense(dtype):
    activity = compare_with_state(update_rows, TABLES, np.array([4, 1, 4, 0], dtype))
    assert activity.calls == 3
    assert not activity.left


def test_rows_that_are_scaled_one_by_one_stay_sparse():
    def step(table, moment, ids, scales):
        return update_rows(table, moment, ids, scales)

    assert "Unique" in compare_with_state(step, TABLES, np.int32([4, 1, 4, 0]), floats(3, 1)).left


@pytest.mark.parametrize("bad_id", [-1, 6])
def test_an_id_outside_the_table_is_refused(bad_id):
    table, moment = map(tf.Variable, TABLES)
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.function(lambda ids: update_rows(table, moment, ids))(tf.constant([1, bad_id]))


def test_a_table_that_is_only_scattered_into_is_never_read_whole():
    def step(table, ids):
        return table.scatter_sub(tf.IndexedSlices(0.1 * ballast(tf.gather(table, ids)), ids)).sparse_read(ids)

    activity = compare_with_state(step, TABLES[:1], np.int32([4, 1, 4]))
    assert "ResourceGather" in activity.left
    assert "ReadVariableOp" not in activity.around


@pytest.mark.parametrize("rows", [6, 2**15])
def test_a_large_table_that_is_scattered_into_is_not_copied_to_be_gathered_from(rows):
    def step(table, ids):
        gathered = ballast(tf.gather(tf.convert_to_tensor(table), ids))
        return table.scatter_sub(tf.IndexedSlices(0.1 * gathered, ids)).sparse_read(ids[:1]) + gathered

    activity = compare_with_state(step, [floats(rows, 3, low=1)], np.int32([4, 1, 4]))
    assert ("ReadVariableOp" in activity.around) == (rows == 6)
