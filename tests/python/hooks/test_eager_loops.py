"""In a hand-written eager loop, the optimizers of both Kerases use the engine and behave as on stock."""

import gc
import importlib
import warnings
import weakref

import keras
import numpy as np
import pytest
import tensorflow as tf
from recording import engine_calls, error_class, new_reasons, numbers, reasons_left
from support import assert_same

STEPS = 7
# The first three calls are stock's, and the first may build the optimizer, which changes its settings.
COMPILED_STEPS = STEPS - 4
FAMILIES = ["keras", "tf_keras", "legacy"]


def optimizers_of(family):
    if family == "keras":
        return keras.optimizers
    optimizers = pytest.importorskip("tf_keras").optimizers
    return optimizers.legacy if family == "legacy" else optimizers


def schedules_of(family):
    return importlib.import_module("keras" if family == "keras" else "tf_keras").optimizers.schedules


def make_variables(family, constraint=None):
    values = [numbers(*shape) for shape in [(6, 3), (3, 2), (2,)]]
    if family != "keras":
        return [tf.Variable(value, constraint=constraint) for value in values]
    variables = [keras.Variable(value) for value in values]
    variables[0].constraint = constraint
    return variables


def gradients_at(step, variables, sparse=False):
    """The first is sparse if asked, with repeated rows, and a number of them that keeps changing."""
    ids = np.arange(4 + step % 3) * step % 6
    with tf.GradientTape() as tape:
        table, kernel, bias = map(tf.convert_to_tensor, variables)
        rows = tf.gather(table, ids) if sparse else table
        loss = tf.reduce_sum(tf.sin(rows @ kernel + bias))
    return tape.gradient(loss, [getattr(variable, "_value", variable) for variable in variables])


def state_of(optimizer, variables):
    own = optimizer.variables() if callable(optimizer.variables) else optimizer.variables
    return [np.asarray(variable.numpy()) for variable in [*variables, *own]]


def counting_calls(name, *args):
    before = engine_calls()
    return globals()[name](*args), engine_calls() - before


def compare(twins, scenario, family, *args):
    """Asserts that the scenario follows stock, and returns its result and the engine's calls."""
    optimizers_of(family)
    (expected, _), (actual, calls) = twins.run(counting_calls, scenario.__name__, family, *args)
    assert_same(actual, expected, 2e-5)
    return actual, calls


def train(family, name, options, sparse):
    variables, optimizer = make_variables(family), getattr(optimizers_of(family), name)(0.01, **options)
    for step in range(STEPS):
        counter = optimizer.apply_gradients(
            zip(gradients_at(step, variables, sparse), variables, strict=True)
        )
    return state_of(optimizer, variables), int(counter.numpy())


CASES = [
    *(
        (family, "Adam", {"amsgrad": True, "clipnorm": 0.5}, sparse)
        for family in FAMILIES
        for sparse in (0, 1)
    ),
    ("keras", "AdamW", {"global_clipnorm": 0.5, "use_ema": True, "ema_overwrite_frequency": 2}, 1),
    ("keras", "Adafactor", {}, 0),
    ("keras", "Nadam", {"gradient_accumulation_steps": 2}, 0),
    ("keras", "RMSprop", {"clipvalue": 0.3}, 1),
    ("keras", "SGD", {"momentum": 0.9, "weight_decay": 0.1}, 1),
    ("tf_keras", "AdamW", {"use_ema": True}, 0),
    ("tf_keras", "RMSprop", {"momentum": 0.5}, 1),
    ("legacy", "Nadam", {}, 0),
    ("legacy", "SGD", {"momentum": 0.9, "decay": 0.1, "clipvalue": 0.3}, 1),
]


@pytest.mark.parametrize("case", CASES, ids=str)
def test_updates_follow_stock_on_the_engine(twins, case):
    _, calls = compare(twins, train, *case)
    assert calls >= COMPILED_STEPS


def test_an_optimizer_that_counts_in_python_is_never_frozen(twins):
    compare(twins, train, "tf_keras", "Nadam", {}, 0)


def change_settings(family):
    variables, optimizer = make_variables(family), optimizers_of(family).Adam(0.01)
    schedule = schedules_of(family).ExponentialDecay(0.05, 3, 0.5)
    changes = {
        6: lambda: setattr(optimizer, "learning_rate", 0.1),
        8: lambda: setattr(optimizer, "beta_1", 0.5),
        9: lambda: setattr(optimizer, "epsilon", 0.1),
        10: lambda: variables[1].assign(numbers(3, 2, seed=1)),
        11: lambda: setattr(optimizer, "epsilon", 1e-7),
    }
    if family != "tf_keras":  # Its optimizers can only be made with a schedule.
        changes[12] = lambda: setattr(optimizer, "learning_rate", schedule)
        changes[22] = lambda: setattr(schedule, "decay_rate", 0.9)
    for step in range(24):
        changes.get(step, lambda: None)()
        optimizer.apply_gradients(zip(gradients_at(step, variables), variables, strict=True))
    return state_of(optimizer, variables)


@pytest.mark.parametrize("family", FAMILIES)
def test_settings_changed_between_steps_take_effect(twins, family):
    _, calls = compare(twins, change_settings, family)
    assert calls >= 4


def alternate(family):
    """Two optimizers share variables, and one of them gets them in two lists, one with a gap."""
    variables, optimizers = make_variables(family), optimizers_of(family)
    first, second = optimizers.Adam(0.01), optimizers.RMSprop(0.01)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for step in range(10):
            gradients = gradients_at(step, variables)
            first.apply_gradients(zip(gradients, variables, strict=True))
            first.apply_gradients([(gradients[2], variables[2]), (None, variables[0])])
            with tf.GradientTape():
                second.apply_gradients(zip(gradients[1:], variables[1:], strict=True))
    gaps = sum("Gradients do not exist" in str(warning.message) for warning in caught)
    return state_of(first, variables), state_of(second, []), gaps


@pytest.mark.parametrize("family", FAMILIES)
def test_several_optimizers_and_lists_of_variables(twins, family):
    _, calls = compare(twins, alternate, family)
    assert calls >= 14


def run_own_code(family, part):
    """Returns the state, how often the user's code ran, and the reasons that the report gives."""
    runs, before, optimizers = [], reasons_left(), optimizers_of(family)

    class Counting(optimizers.SGD):
        def apply_gradients(self, *args, **kwargs):
            runs.append(None)
            return super().apply_gradients(*args, **kwargs)

    class Schedule(schedules_of(family).LearningRateSchedule):
        def __call__(self, step):
            runs.append(None)
            return 0.1 / len(runs)

    def constraint(value):
        runs.append(None)
        return value * (1 - 0.1 / len(runs))

    variables = make_variables(family, constraint if part == "constraint" else None)
    optimizer = (
        Counting(0.1) if part == "Counting" else optimizers.Adam(Schedule() if part == "Schedule" else 0.1)
    )
    for step in range(STEPS):
        optimizer.apply_gradients(zip(gradients_at(step, variables), variables, strict=True))
    assert not engine_calls() or any(f"it uses {part}," in reason for _, reason in new_reasons(before))
    return state_of(optimizer, variables), len(runs)


@pytest.mark.parametrize("part", ["Counting", "Schedule", "constraint"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_users_own_code_runs_at_each_step(twins, family, part):
    (_, runs), calls = compare(twins, run_own_code, family, part)
    assert runs >= STEPS
    assert (calls >= COMPILED_STEPS) == (part != "Counting" and family != "legacy")


def make_mistakes(family):
    variables, optimizer = make_variables(family), optimizers_of(family).SGD(0.1)
    good = gradients_at(1, variables, sparse=True)

    def apply(*gradients):
        optimizer.apply_gradients(zip(gradients, variables, strict=True))

    errors = []
    for _ in range(STEPS):
        apply(*good)
    beyond = tf.IndexedSlices(good[0].values, good[0].indices + 6, good[0].dense_shape)
    for bad in [(beyond, *good[1:]), (good[0], tf.ones([5, 5]), good[2]), (None, None, None)]:
        errors += [error_class(lambda bad=bad: apply(*bad)) for _ in range(STEPS)]
    return errors


@pytest.mark.parametrize("family", FAMILIES)
def test_errors_keep_their_class(twins, family):
    compare(twins, make_mistakes, family)


def forget(family):
    variables, optimizer = make_variables(family), optimizers_of(family).Adam()
    for step in range(STEPS):
        optimizer.apply_gradients(zip(gradients_at(step, variables), variables, strict=True))
    references = [weakref.ref(thing) for thing in [optimizer, *variables]]
    del variables, optimizer
    gc.collect()
    return [reference() is None for reference in references]


@pytest.mark.parametrize("family", FAMILIES)
def test_a_trace_keeps_nothing_alive(twins, family):
    freed, calls = compare(twins, forget, family)
    assert all(freed) and calls


def train_recurrent(family):
    layers = importlib.import_module(family).layers
    importlib.import_module(family).utils.set_random_seed(0)
    stack = [layers.Embedding(9, 4, mask_zero=True), layers.LSTM(5, return_sequences=True), layers.GRU(2)]
    optimizer = optimizers_of(family).Adam(0.01)
    for step in range(STEPS):
        with tf.GradientTape() as tape:
            x = tf.reshape(tf.range(15) * (step + 1) % 9, [3, 5])
            for layer in stack:
                x = layer(x)
            loss = tf.reduce_sum(tf.square(x - 1))
        variables = [variable for layer in stack for variable in layer.trainable_variables]
        optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
    return state_of(optimizer, variables)


@pytest.mark.parametrize("family", ["keras", "tf_keras"])
def test_a_recurrent_model_under_a_tape(twins, family):
    _, calls = compare(twins, train_recurrent, family)
    assert calls >= 4 * STEPS + COMPILED_STEPS
