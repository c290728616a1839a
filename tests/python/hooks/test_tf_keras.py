"""tf-keras follows stock on the engine, with eager execution on and off, and saves nothing of ours."""

import contextlib
import importlib
import json
import re

import numpy as np
import pytest
import tensorflow as tf
from recording import engine_calls, new_reasons, numbers, reasons_left
from support import assert_same, run_python

import wootz

keras = pytest.importorskip("tf_keras")
layers = keras.layers

IDS = np.random.default_rng(0).integers(0, 9, (10, 5))
TARGETS = numbers(10, 2)


@contextlib.contextmanager
def old_style():
    """What `disable_eager_execution()` does for a whole process."""
    with tf.Graph().as_default(), tf.compat.v1.Session().as_default() as session:
        keras.utils.set_random_seed(0)
        yield session


def text_model(*middle):
    keras.utils.set_random_seed(0)
    return keras.Sequential([layers.Embedding(9, 4, input_length=5), *middle, layers.Dense(2)])


def exercise(model, optimizer, **options):
    """Returns what comes of `fit`, the engine's calls, and the report's new reasons."""
    calls, reasons = engine_calls(), reasons_left()
    model.compile(optimizer, "mse", metrics=["mae"], **options)
    history = model.fit(IDS, TARGETS, batch_size=4, epochs=2, shuffle=False, verbose=0).history
    return (history, model.get_weights()), engine_calls() - calls, new_reasons(reasons)


def compare(twins, scenario, *args):
    (expected, *_), (actual, calls, reasons) = twins.run(scenario, *args)
    assert_same(actual, expected, 2e-5)
    return calls, dict(reasons)


def train_recurrent():
    keras.utils.set_random_seed(0)
    stack = layers.LSTM(3, dropout=0.3, return_sequences=True), layers.GRU(3, go_backwards=True)
    return exercise(text_model(*stack), keras.optimizers.legacy.Adam(0.01))


def test_recurrent_layers_are_fused_under_fit(twins):
    calls, reasons = compare(twins, train_recurrent)
    assert calls >= 6
    assert not [op for op in reasons if re.search("LSTM|GRU|RNN|TensorList|ResourceApply", op)]


def call_eagerly():
    keras.utils.set_random_seed(0)
    calls, x, mask = engine_calls(), tf.constant(numbers(5, 3, 4)), tf.constant(numbers(5, 3) > -0.5)
    across = layers.LSTM(2, time_major=True, return_sequences=True, return_state=True)
    stateful = layers.GRU(2, stateful=True, return_state=True)
    others = [
        layers.Bidirectional(layers.LSTM(3, return_sequences=True)),
        layers.GRU(3, activation="relu", reset_after=False, use_bias=False, go_backwards=True),
        layers.RNN([layers.LSTMCell(3), layers.GRUCell(2)], return_sequences=True, return_state=True),
        layers.SimpleRNN(3, unroll=True, dropout=0.5),
    ]
    results = [across(x, mask=mask, initial_state=[x[0, :, :2], x[1, :, :2]]), stateful(x), stateful(x)]
    results += [layer(x, mask=mask) for layer in others]
    return [*map(np.asarray, tf.nest.flatten(results))], engine_calls() - calls, []


def test_the_options_of_the_layers(twins):
    assert compare(twins, call_eagerly)[0] == 9


def call_declined():
    keras.utils.set_random_seed(0)
    reasons, x = reasons_left(), tf.constant(numbers(5, 3, 4))
    declined = layers.LSTM(2, recurrent_activation="hard_sigmoid"), layers.GRU(2, recurrent_dropout=0.3)
    return [layer(x, training=True).numpy() for layer in declined], 0, new_reasons(reasons)


def test_what_the_op_cannot_do_keeps_the_loop(twins):
    _, reasons = compare(twins, call_declined)
    assert "hard_sigmoid" in reasons["LSTM"] and "dropout" in reasons["GRU"]


def train_with_own_step(steps_per_execution):
    class Custom(keras.Sequential):
        def train_step(self, data):
            return {**super().train_step(data), "rows": tf.shape(data[0])[0]}

    keras.utils.set_random_seed(0)
    model = Custom(
        [layers.Embedding(9, 4, input_length=5), layers.Flatten(), layers.Dropout(0.3), layers.Dense(2)]
    )
    trained, *activity = exercise(model, keras.optimizers.Adam(0.01), steps_per_execution=steps_per_execution)
    # These data run out, which Keras notices by the error.
    data = tf.data.Dataset.from_tensor_slices(IDS).batch(5).filter(lambda _: True)
    predictions = model.predict(data, verbose=0, steps=None if steps_per_execution == 1 else 2)
    return (trained, predictions, model.evaluate(IDS, TARGETS, verbose=0)), *activity


@pytest.mark.parametrize("steps_per_execution", [1, 2])
def test_an_overridden_step_with_a_new_optimizer(twins, steps_per_execution):
    assert compare(twins, train_with_own_step, steps_per_execution)[0] > 0


def train_in_a_session():
    """Has a mask, a branch on the learning phase, and a state that one layer hands to the next."""
    with old_style():
        ids = keras.Input([5])
        x = layers.Embedding(9, 4, mask_zero=True)(ids)
        x, state, _ = layers.LSTM(3, return_sequences=True, return_state=True, go_backwards=True)(x)
        old_gru = importlib.import_module("tf_keras.api._v1.keras.layers").GRU
        x = old_gru(3, recurrent_activation="sigmoid")(layers.Dropout(0.3)(x), initial_state=state)
        model = keras.Model(ids, layers.Dense(2)(x))
        results, *activity = exercise(model, keras.optimizers.legacy.Adam(0.01))
        return (results, model.predict(IDS)), *activity, programs_of_layers()


def programs_of_layers():
    return [program["name"] for program in wootz.report()["programs"] if "respelled" in program["name"]]


def test_fit_with_eager_execution_off(twins):
    (expected, *_), (actual, calls, reasons, programs) = twins.run(train_in_a_session)
    assert_same(actual, expected, 2e-5)
    assert calls >= 7 and programs
    assert not [op for op, _ in reasons if re.search("Session|LSTM|GRU|TensorList|ResourceApply|Unique", op)]


def differentiate_twice():
    with old_style():
        reasons, x = reasons_left(), keras.Input([2, 3])
        [slope] = tf.gradients(layers.SimpleRNN(2)(x), x)
        results = keras.backend.function([x], tf.gradients(tf.square(slope), x))([numbers(4, 2, 3)])
        return results, 0, new_reasons(reasons)


def test_a_gradient_of_a_gradient_in_a_session_keeps_the_loop(twins):
    assert "gradient of its gradient" in compare(twins, differentiate_twice)[1]["SimpleRNN"]


def train_on_computed_tensors():
    """Keras joins such tensors to its placeholders only after the plugin has seen the graph."""
    with old_style():
        source = tf.compat.v1.data.make_one_shot_iterator(
            tf.data.Dataset.from_tensors(TARGETS).repeat()
        ).get_next()
        x = tf.sin(source) * source + tf.cos(source) / 3
        model, calls = keras.Sequential([keras.Input([2]), layers.Dense(3, "tanh")]), engine_calls()
        model.compile(keras.optimizers.legacy.Adam(0.01), "mse")
        model.fit(x, tf.tile(tf.exp(x[:, :1]), [1, 3]), steps_per_epoch=3, verbose=0)
        return model.get_weights(), engine_calls() - calls, []


def test_fit_on_tensors_that_the_graph_computes(twins):
    assert compare(twins, train_on_computed_tensors)[0] >= 3


def save_everything(folder):
    """Returns the ops in each file that a trained model can become."""

    def ops_of(graph):
        assert b"wootz" not in graph.SerializeToString().lower().replace(bytes(folder).lower(), b"")
        return sorted(
            {node.op for body in [graph.node, *(f.node_def for f in graph.library.function)] for node in body}
        )

    model = text_model(layers.SimpleRNN(3))
    exercise(model, keras.optimizers.legacy.Adam(0.01))
    tf.saved_model.save(model, str(folder / str(bool(engine_calls()))))
    saved = tf.__internal__.saved_model.parse_saved_model(str(folder / str(bool(engine_calls()))))
    graphs = [saved.meta_graphs[0].graph_def]
    with old_style() as session:
        model = text_model(layers.SimpleRNN(3))
        exercise(model, keras.optimizers.legacy.Adam(0.01))
        whole = tf.compat.v1.train.export_meta_graph().graph_def
        graphs += [
            whole,
            tf.compat.v1.graph_util.convert_variables_to_constants(session, whole, [model.output.op.name]),
        ]
    return list(map(ops_of, graphs))


def test_saved_models_meta_graphs_and_frozen_graphs_are_stocks(twins, tmp_path):
    assert "ResourceApplyAdam" in twins.compare(save_everything, tmp_path)[1]


WHOLE_DATA = """
    import json, numpy as np, tensorflow as tf, tf_keras as keras
    tf.compat.v1.disable_eager_execution()
    keras.utils.set_random_seed(0)
    ids = np.random.default_rng(0).integers(0, 9, (50, 6))
    x, y = tf.constant(ids[:, :-1], "float32"), tf.constant(np.eye(9, dtype="float32")[ids[:, -1]])
    model = keras.Sequential([
        keras.layers.Embedding(9, 4, input_length=5),
        keras.layers.Bidirectional(keras.layers.LSTM(3)),
        keras.layers.Dense(9, activation="softmax"),
    ])
    model.compile(keras.optimizers.legacy.Adam(0.01), "categorical_crossentropy")
    options = dict(batch_size=8, steps_per_epoch=2, epochs=2, verbose=0)
    print(json.dumps([float(loss) for _ in range(2) for loss in model.fit(x, y, **options).history["loss"]]))
"""


def test_constant_tensors_give_stocks_result_and_one_warning():
    """From Apple's forums: an epoch takes hours, as each of its steps takes every row."""
    stock, ours = (run_python(WHOLE_DATA, WOOTZ=state, TF_USE_LEGACY_KERAS=1) for state in ("off", "on"))
    assert_same(json.loads(ours.stdout), json.loads(stock.stdout))
    assert ours.stderr.count("`batch_size` is being ignored") == 1
    assert "all 50 rows" in ours.stderr
