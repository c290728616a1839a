"""Recurrent layers give stock's outputs and gradients with every option, and run on the fused op."""

import contextlib
import itertools
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from recording import engine_calls, error_class, new_reasons, numbers, reasons_left, to_numpy
from support import assert_same
from tensorflow.python.eager import context

BATCH, STEPS, FEATURES, UNITS = 5, 6, 3, 7
X = numbers(BATCH, STEPS, FEATURES)
# No padding, padding at either end, holes, and a row that is all padding.
MASK = np.array([list(map(int, row)) for row in ("111111", "001111", "111000", "010110", "000000")], bool)

KINDS = {
    "lstm": lambda **options: layers.LSTM(UNITS, **options),
    "gru": lambda **options: layers.GRU(UNITS, **options),
    "gru reset before": lambda **options: layers.GRU(UNITS, reset_after=False, **options),
    "simple": lambda **options: layers.SimpleRNN(UNITS, **options),
}
EVERYTHING = {"return_sequences": True, "return_state": True, "bias_initializer": "random_normal"}
OPTIONS = {
    "plain": {},
    "all results": EVERYTHING,
    "masked": {"mask": MASK},
    "masked sequences": EVERYTHING | {"mask": MASK},
    "zeroed": EVERYTHING | {"mask": MASK, "zero_output_for_mask": True},
    "zeroed last": {"mask": MASK.astype("float32"), "zero_output_for_mask": True, "return_state": True},
    "backwards": EVERYTHING | {"go_backwards": True},
    "backwards, masked, from a state": EVERYTHING | {"go_backwards": True, "mask": MASK, "initial": True},
    "last, masked, from a state": {"mask": MASK, "initial": True},
    "no bias": {"use_bias": False, "return_sequences": True},
    "unrolled": EVERYTHING | {"unroll": True, "mask": MASK, "zero_output_for_mask": True},
    "stateful": EVERYTHING | {"stateful": True},
    "dropout": EVERYTHING | {"dropout": 0.4},
    "recurrent dropout": EVERYTHING | {"recurrent_dropout": 0.4},
    "both dropouts, masked": EVERYTHING
    | {"dropout": 0.3, "recurrent_dropout": 0.4, "mask": MASK, "initial": True},
    "dropout at inference": {"dropout": 0.3, "recurrent_dropout": 0.4, "training": False},
}
ACTIVATIONS = [
    *("linear", "tanh", "sigmoid", "hard_sigmoid", "relu", "relu6", "leaky_relu", "elu", "selu"),
    *("softsign", "softplus", "exponential", "silu", "gelu", "mish"),
]


@contextlib.contextmanager
def counting_loops():
    """Counts the times that Keras spells out a loop over time, which the fused op makes needless."""
    from keras.src import backend

    owner = backend if callable(backend.rnn) else backend.rnn
    with mock.patch.object(owner, "rnn", wraps=owner.rnn) as loop:
        yield loop


def compare_fused(twins, scenario, *args, tolerance=1e-5, **kwargs):
    """Compares a scenario that returns its results and its count of loops, which must be 0 for us."""
    (expected, stock_loops), (actual, loops) = twins.run(scenario, *args, **kwargs)
    assert_same(actual, expected, tolerance)
    assert stock_loops > 0
    assert loops == 0
    return actual


def differentiate(layer, x=X, mask=None, initial=False, training=True):
    """Calls the layer twice, so that states and seeds must carry over, and returns values and gradients."""
    x = tf.constant(x)
    sizes = tf.nest.flatten(layer.state_size) if initial else []
    states = [tf.constant(numbers(len(x), size, seed=seed)) for seed, size in enumerate(sizes)]
    arguments = {"initial_state": states or None, "mask": None if mask is None else tf.constant(mask)}
    results = []
    with counting_loops() as loop:
        for _ in range(2):
            with tf.GradientTape() as tape:
                tape.watch([x, *states])
                outputs = layer(x, training=training, **arguments)
                loss = sum(
                    tf.reduce_sum(output * numbers(*output.shape, seed=seed, dtype=output.dtype.name))
                    for seed, output in enumerate(tf.nest.flatten(outputs))
                )
            results.append([outputs, tape.gradient(loss, [x, *states, *layer.trainable_weights])])
    return to_numpy(results), loop.call_count


def one_layer(kind, **options):
    call = {name: options.pop(name) for name in ("x", "mask", "initial", "training") if name in options}
    return differentiate(KINDS[kind](**options), **call)


@pytest.mark.parametrize(("kind", "options"), list(itertools.product(KINDS, OPTIONS)))
def test_values_and_gradients(twins, kind, options):
    compare_fused(twins, one_layer, kind, **OPTIONS[options])


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_activations(twins, activation):
    # Two steps of small inputs, because an unbounded gate makes the state grow beyond any float.
    x = X[:, :2] * 0.2
    for kind in KINDS:
        compare_fused(twins, one_layer, kind, x=x, activation=activation)
    for kind in ("lstm", "gru"):
        compare_fused(twins, one_layer, kind, x=x, recurrent_activation=activation)


COMPOSITES = {
    "cell": lambda: layers.RNN(layers.GRUCell(UNITS, dropout=0.3), return_sequences=True),
    "cell with a mask per gate": lambda: layers.RNN(layers.LSTMCell(UNITS, dropout=0.3, implementation=1)),
    "stack": lambda: layers.RNN([layers.LSTMCell(4), layers.GRUCell(UNITS)], return_state=True),
    "stack, backwards": lambda: layers.RNN(
        [layers.SimpleRNNCell(2, dropout=0.3), layers.GRUCell(4), layers.LSTMCell(5, recurrent_dropout=0.3)],
        return_sequences=True,
        return_state=True,
        go_backwards=True,
        zero_output_for_mask=True,
    ),
    "bidirectional": lambda: layers.Bidirectional(layers.LSTM(UNITS, **EVERYTHING)),
    "bidirectional sum": lambda: layers.Bidirectional(layers.GRU(UNITS, dropout=0.3), merge_mode="sum"),
    "two directions": lambda: layers.Bidirectional(
        layers.SimpleRNN(2), backward_layer=layers.LSTM(4, go_backwards=True)
    ),
}


def composite(name, mask):
    return differentiate(COMPOSITES[name](), mask=mask)


@pytest.mark.parametrize("mask", [None, MASK], ids=["whole", "masked"])
@pytest.mark.parametrize("name", COMPOSITES)
def test_cells_stacks_and_both_directions(twins, name, mask):
    compare_fused(twins, composite, name, mask)


@pytest.mark.parametrize("kind", KINDS)
def test_a_row_of_padding_gives_zeros(twins, kind):
    [[output, _], _] = compare_fused(twins, one_layer, kind, mask=MASK, bias_initializer="ones")
    assert not output[-1].any()
    assert output[:-1].all()


def gru_under_a_tape():
    layer, x = layers.GRU(4), tf.constant(numbers(4, 4, 4))
    layer.build(x.shape)

    def gradients():
        with tf.GradientTape() as tape:
            loss = tf.reduce_sum(layer(x) ** 2)
        return tape.gradient(loss, layer.trainable_weights)

    return to_numpy([gradients(), tf.function(gradients)()])


def test_a_small_gru_under_a_tape_is_right_eager_and_traced(twins):
    """The values of TF 55455. Its times are in bench/faults.py."""
    twins.compare(gru_under_a_tape)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [(1, 1, 1), (17, 2, 33)], ids=str)
def test_small_and_odd_sizes(twins, kind, shape):
    compare_fused(twins, one_layer, kind, x=numbers(*shape), **EVERYTHING)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf, 1e30])
def test_nan_and_infinity_come_out_where_they_do_on_stock(twins, kind, value):
    x = X.copy()
    x[0, 3, 1] = x[1, 0, 0] = value  # The second is under the mask.
    compare_fused(twins, one_layer, kind, x=x, mask=MASK, **EVERYTHING)


def training(kind, optimizer, **options):
    ids = np.random.default_rng(0).integers(0, 9, (22, STEPS))
    y = numbers(22, 1)
    recurrent = [KINDS[kind](**options)]
    if kind == "simple":  # Stock takes seconds to trace each loop, and this is its cheapest.
        recurrent.insert(0, layers.Bidirectional(KINDS[kind](return_sequences=True, **options)))
    model = keras.Sequential([layers.Embedding(9, FEATURES, mask_zero=True), *recurrent, layers.Dense(1)])
    model.compile(optimizer, "mse")
    with counting_loops() as loop:
        history = model.fit(ids, y, batch_size=8, epochs=2, verbose=0).history
        results = history, model.get_weights(), model.predict(ids, verbose=0)
    return results, loop.call_count


@pytest.mark.parametrize(
    ("kind", "optimizer", "options"),
    [
        ("lstm", "adam", {"dropout": 0.2, "recurrent_dropout": 0.2}),
        ("gru", "rmsprop", {"dropout": 0.2}),
        ("gru reset before", "sgd", {"recurrent_dropout": 0.2}),
        ("simple", "adamw", {"activation": "relu", "kernel_regularizer": "l2"}),
    ],
    ids=str,
)
def test_training_follows_stock_on_the_engine(twins, kind, optimizer, options):
    before = twins.wootz.run(engine_calls)
    # Adam and RMSprop divide by the gradient's size, which magnifies the rounding of small gradients.
    compare_fused(twins, training, kind, optimizer, tolerance=1e-4, **options)
    assert twins.wootz.run(engine_calls) >= before + 7


def stateful_training():
    model = keras.Sequential(
        [keras.Input(batch_shape=(BATCH, None, FEATURES)), layers.LSTM(2, stateful=True)]
    )
    model.compile("sgd", "mse")
    with counting_loops() as loop:
        results = [model.train_on_batch(X[:, :steps], X[:, 0, :2]) for steps in (6, 6, 2, 3, 1)]
        results.append(model.predict(X, verbose=0))
        model.layers[0].reset_state()
        results += [model.predict(X, verbose=0), model.predict(X, verbose=0)]
    return results, loop.call_count


def test_state_carries_over_between_steps_of_any_length(twins):
    compare_fused(twins, stateful_training)


def repeated_calls(dropout):
    layer = layers.LSTM(UNITS, dropout=dropout)

    class AlwaysTraining(keras.Model):
        def call(self, x):
            return layer(x, mask=tf.constant(MASK), training=True)

    model = AlwaysTraining()
    eager = {model(X).numpy().tobytes() for _ in range(50)}
    traced = {model.predict_on_batch(X).tobytes() for _ in range(1000)}
    return len(traced), len(eager)


def test_a_masked_call_gives_the_same_bits_each_time(twins):
    assert twins.wootz.run(repeated_calls, dropout=0.0) == (1, 1)


def test_dropout_masks_do_not_repeat(twins):
    # A few of the 1,000 draws of twelve live mask bits are bound to be alike.
    traced, eager = twins.compare(repeated_calls, dropout=0.5)
    assert traced > 800
    assert eager > 45


def penalty_gradients(layer, x):
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            outputs = tf.nest.flatten(layer(x, mask=tf.constant(MASK), training=True))
            loss = sum(tf.reduce_sum(tf.sin(output)) for output in outputs)
        first = inner.gradient(loss, [x, *layer.trainable_weights])
        penalty = sum(tf.reduce_sum(gradient**2) for gradient in first)
    return outer.gradient(penalty, [x, *layer.trainable_weights])


def second_order(kind, traced, **options):
    layer = KINDS[kind](**options)
    layer.build(X.shape)

    class Penalized(keras.Model):
        def predict_step(self, data):
            return penalty_gradients(layer, data[0])

    with counting_loops() as loop:
        gradients = Penalized().predict_on_batch(X) if traced else penalty_gradients(layer, tf.constant(X))
    return to_numpy(gradients), loop.call_count


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "options",
    [{"use_bias": False}, EVERYTHING | {"go_backwards": True, "dropout": 0.2, "recurrent_dropout": 0.3}],
    ids=["last", "everything"],
)
def test_gradients_of_gradients(twins, kind, options):
    compare_fused(twins, second_order, kind, traced=False, **options)


def test_gradients_of_gradients_inside_a_step(twins):
    compare_fused(twins, second_order, "lstm", traced=True, return_sequences=True, unroll=True)


# Stock TensorFlow has no second derivative of softsign to compare with.
@pytest.mark.parametrize("activation", [name for name in ACTIVATIONS if name != "softsign"])
def test_gradients_of_gradients_through_each_activation(twins, activation):
    # With zeros the state would grow beyond any float under the exponential.
    bias = keras.initializers.Constant(-3.0 if activation == "exponential" else 0.1)
    compare_fused(twins, second_order, "simple", traced=False, activation=activation, bias_initializer=bias)


def other_ways_to_differentiate():
    layer, x = layers.GRU(2), tf.constant(X[:2, :3])
    layer.build(x.shape)

    class Tapeless(keras.Model):
        def predict_step(self, data):
            (x,) = data
            chosen = tf.cond(tf.reduce_sum(x * x) > 0, lambda: layer(x), lambda: -layer(x))
            return tf.gradients(layer(x) + chosen, x)

    with counting_loops() as loop:
        with tf.GradientTape() as tape, tf.autodiff.ForwardAccumulator(x, x * 2) as forward:
            tape.watch(x)
            y = layer(x)
        results = [forward.jvp(y), tape.jacobian(y, x), Tapeless().predict_on_batch(x)]
    return to_numpy(results), loop.call_count


def test_forward_mode_jacobians_and_graph_gradients(twins):
    compare_fused(twins, other_ways_to_differentiate)


class DoubledCell(layers.GRUCell):
    def call(self, inputs, states, training=False):
        return super().call(inputs * 2, states, training)


def _patched_cell():
    layer = layers.LSTM(UNITS)
    call = layer.cell.call
    layer.cell.call = lambda inputs, states, training=False: call(-inputs, states, training)
    return layer


DECLINED = {
    "float64": lambda: layers.LSTM(UNITS, dtype="float64"),
    "float16": lambda: layers.GRU(UNITS, dtype="mixed_float16"),
    "activation <lambda>": lambda: layers.SimpleRNN(UNITS, activation=lambda x: tf.sin(x)),
    "DoubledCell": lambda: layers.RNN(DoubledCell(UNITS)),
    "LSTMCell": _patched_cell,
    "unrolled backwards": lambda: layers.Bidirectional(layers.GRU(2, return_sequences=True, unroll=True)),
}


def declined(words):
    before = reasons_left()
    results, _ = differentiate(DECLINED[words](), mask=MASK)
    return results, [reason for _, reason in new_reasons(before)]


@pytest.mark.parametrize("words", DECLINED)
def test_what_the_op_cannot_do_is_left_to_keras_with_a_reason(twins, words):
    (expected, _), (actual, reasons) = twins.run(declined, words)
    assert_same(actual, expected)
    assert any(words in reason for reason in reasons), reasons


def changed_dropout():
    results = []
    for make in KINDS.values():
        layer = make()
        layer.cell.dropout = layer.cell.recurrent_dropout = 0.5
        results.append(differentiate(layer)[0])
    return results


def test_dropout_set_on_a_finished_cell(twins):
    twins.compare(changed_dropout)


def loops_with_a_gpu():
    gpu = tf.config.PhysicalDevice("/physical_device:GPU:0", "GPU")
    model = keras.Sequential([layers.SimpleRNN(2)])
    before = reasons_left()
    with (
        mock.patch.object(context.context(), "get_visible_devices", return_value=[gpu]),
        counting_loops() as loop,
    ):
        model(X)
        eager_loops = loop.call_count
        model.predict(X, verbose=0)
    return eager_loops > 0, loop.call_count > eager_loops, new_reasons(before)


def test_work_is_left_alone_where_tensorflow_drives_a_gpu(twins):
    eager, traced, reasons = twins.wootz.run(loops_with_a_gpu)
    assert eager
    assert traced
    assert ("SimpleRNN", "TensorFlow drives a GPU") in reasons


def checking_numerics():
    x = X.copy()
    x[0, 0, 0] = np.nan
    tf.debugging.enable_check_numerics()
    try:
        layer = layers.LSTM(UNITS)
        return differentiate(layer), error_class(lambda: layer(x))
    finally:
        tf.debugging.disable_check_numerics()


def test_a_debugger_sees_the_stock_loop(twins):
    twins.compare(checking_numerics)


def misuse():
    def built():
        layer = layers.GRU(UNITS)
        layer(X)
        return layer

    def predict(*inputs):
        x, state = keras.Input((None, FEATURES)), keras.Input((UNITS,))
        model = keras.Model([x, state], built()(x, initial_state=state))
        for rows in (2, 3):
            model.predict_on_batch([X[:rows, :rows], numbers(rows, UNITS)])
        return model.predict_on_batch(list(inputs))

    errors = [
        error_class(lambda: built()(X[..., :2])),
        error_class(lambda: built()(X[:, :0])),
        error_class(lambda: built()(X, initial_state=[tf.zeros((BATCH, UNITS + 1))])),
        error_class(lambda: built()(X, mask=tf.constant(MASK[:, :2]))),
        error_class(lambda: layers.LSTM(2, use_cudnn=True)(X)),
        error_class(lambda: predict(X, numbers(BATCH - 1, UNITS))),
        error_class(lambda: predict(X[:, :0], numbers(BATCH, UNITS))),
    ]
    broadcast = built()(X, initial_state=[tf.ones((1, UNITS))])
    return errors, to_numpy([broadcast, built()(X[:0])]), predict(X[:0], numbers(0, UNITS))


def test_misuse_ends_as_it_does_on_stock(twins):
    twins.compare(misuse)
