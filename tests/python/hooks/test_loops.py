"""`fit`, `evaluate` and `predict` give stock's results, and callbacks see what they see on stock."""

import contextlib
import io
import itertools
import os
import re
import threading

import keras
import numpy as np
import pytest
import tensorflow as tf
from recording import Recorder, dense_model, error_class, numbers, recurrent_model, to_numpy

import wootz

X, Y = numbers(24, 3), numbers(24, 1, seed=1)


def whole_session(rows=22, **options):
    x, y = X[:rows], Y[:rows]
    model, recorder = dense_model(**options), Recorder()
    settings = {"batch_size": 4, "callbacks": [recorder], "verbose": 0}
    history = model.fit(x, y, epochs=2, sample_weight=abs(y[:, 0]), validation_data=(x, -y), **settings)
    results = [model.evaluate(x, y, **settings), model.predict(x, **settings)]
    return history.history, results, recorder.events, model.get_weights()


@pytest.mark.parametrize(
    "options",
    [{}, {"run_eagerly": True}, {"jit_compile": True}, {"steps_per_execution": 3, "rows": 24}],
    ids=str,
)
def test_callbacks_and_results_are_those_of_stock(twins, options):
    twins.compare(whole_session, **options)


@pytest.mark.skipif(
    not hasattr(keras.Model, "_make_function"), reason="this Keras loses a last group that is short"
)
def test_a_short_last_group_of_steps_runs(twins):
    twins.compare(whole_session, steps_per_execution=4)


def losses_of_two_outputs(steps_per_execution, as_dataset):
    inputs = keras.Input((3,))
    model = keras.Model(inputs, [keras.layers.Dense(1, name=name)(inputs) for name in "ab"])
    model.compile("sgd", ["mse", "mae"], steps_per_execution=steps_per_execution)
    x, y = X[:21], (Y[:21], -Y[:21])
    data = {"x": x, "y": y, "batch_size": 4}
    if as_dataset:
        data = {"x": tf.data.Dataset.from_tensor_slices((x, y)).batch(4)}
    return model.fit(**data, shuffle=False, verbose=0).history, model.evaluate(**data, verbose=0)


@pytest.mark.parametrize("as_dataset", [False, True])
@pytest.mark.parametrize("steps_per_execution", [1, 2])
def test_a_short_batch_weighs_as_on_stock(twins, steps_per_execution, as_dataset):
    """Keras weighs an output's loss by the batch's rows only if the trace knows their number."""
    twins.compare(losses_of_two_outputs, steps_per_execution, as_dataset)


def single_batches():
    model = dense_model()
    results = []
    for rows in (4, 4, 7, 4):
        x, y = X[:rows], Y[:rows].astype("float64")
        results += [
            model.train_on_batch(x, y),
            model.test_on_batch(tf.constant(x), y, sample_weight=abs(y[:, 0]), return_dict=True),
            model.predict_on_batch(x),
        ]
    return results


def test_single_batches(twins):
    twins.compare(single_batches)


def printed(verbose):
    model = dense_model()
    keras.config.enable_interactive_logging()
    with contextlib.redirect_stdout(io.StringIO()) as text:
        model.fit(X, Y, batch_size=5, epochs=2, validation_split=0.25, verbose=verbose)
        model.evaluate(X, Y, batch_size=5, verbose=verbose)
        model.predict(X, batch_size=5, verbose=verbose)
    # Which frames of a bar are drawn depends on the time, but the last always is.
    lines = [line.split("\r")[-1] for line in text.getvalue().split("\n")]
    lines = [re.sub(r"\d+[mu]?s", "time", line).strip() for line in lines]
    figure = r"\d\.\d{4}"
    return [re.sub(figure, "#", line) for line in lines], np.array(re.findall(figure, "".join(lines)), float)


@pytest.mark.parametrize("verbose", [1, 2])
def test_the_progress_bar_is_that_of_stock(twins, verbose):
    # One unit in the last of the four printed decimals.
    lines, _ = twins.compare(printed, verbose, tolerance=1.1e-4)
    assert "Epoch 2/2" in lines


def listeners_of_every_kind():
    steps = {"older name": [], "lambda": [], "on the instance": [], "threaded": []}

    class OlderName(keras.callbacks.Callback):
        def on_batch_end(self, batch, logs=None):
            steps["older name"].append(logs["loss"])

    class Threaded(keras.callbacks.Callback):
        async_safe = True

        def on_train_batch_end(self, batch, logs=None):
            steps["threaded"].append(threading.current_thread() is threading.main_thread())

    patched = keras.callbacks.Callback()
    patched.on_train_batch_begin = lambda batch, logs=None: steps["on the instance"].append(batch)
    lambdas = keras.callbacks.LambdaCallback(
        on_train_batch_end=lambda batch, logs: steps["lambda"].append(batch)
    )
    model = dense_model()
    for callback in (OlderName(), Threaded(), patched, lambdas):
        model.fit(X, Y, batch_size=8, callbacks=[callback], verbose=0)
    return steps


def test_every_kind_of_listener_is_called(twins):
    assert all(len(calls) == 3 for calls in twins.compare(listeners_of_every_kind).values())


def meddling(folder):
    x, model, seen = numbers(24, 5, 3), recurrent_model(), []

    class Meddler(keras.callbacks.Callback):
        def on_train_batch_end(self, batch, logs=None):
            seen.append([model.get_weights(), model.predict(x[:2], verbose=0)])
            if batch == 1:
                model.set_weights([weights * 0.5 for weights in model.get_weights()])
            elif batch == 2:
                model.optimizer.learning_rate = 0.1
                model.layers[0].cell.kernel.value.scatter_nd_update([[0, 0]], [3.0])
            elif batch == 3:
                path = folder / f"{id(model)}.keras"
                model.save(path)
                seen.append(keras.models.load_model(path).get_weights())
            elif batch == 4:
                model.stop_training = True

    model.fit(x, Y, batch_size=4, epochs=2, callbacks=[Meddler()], verbose=0)
    return seen, model.get_weights()


def test_weights_read_saved_or_set_in_mid_training_are_current(twins, tmp_path):
    seen, _ = twins.compare(meddling, tmp_path, tolerance=1e-4)
    assert len(seen) == 6


def stopping_early():
    model = dense_model()
    stop = keras.callbacks.EarlyStopping(patience=1, restore_best_weights=True)
    slow = keras.callbacks.LearningRateScheduler(lambda epoch: 0.05 / (epoch + 1))
    history = model.fit(X, Y + 3, epochs=9, validation_data=(X, Y - 3), callbacks=[stop, slow], verbose=0)
    return history.history, model.get_weights()


def test_callbacks_that_steer_training(twins):
    history, _ = twins.compare(stopping_early)
    assert len(history["loss"]) == 2


def logged_for_tensorboard(folder):
    model = dense_model()
    folder /= str(os.getpid())
    board = keras.callbacks.TensorBoard(str(folder), update_freq="batch")
    model.fit(X, Y, batch_size=8, epochs=2, callbacks=[board], verbose=0)
    files = map(str, (folder / "train").glob("events*"))
    events = itertools.chain.from_iterable(map(tf.compat.v1.train.summary_iterator, files))
    return [(event.step, bool(event.graph_def), [v.tag for v in event.summary.value]) for event in events]


def test_tensorboard_logs_what_it_does_on_stock(twins, tmp_path):
    pytest.importorskip("tensorboard")
    assert twins.compare(logged_for_tensorboard, tmp_path)


def own_train_step(source):
    class Noisy(keras.Sequential):
        def train_step(self, data):
            x, y = data
            logs = super().train_step((x + tf.random.normal(tf.shape(x)), y))
            return {"mine": tf.reduce_sum(x), "nested": {"rows": tf.shape(x)[0]}, **logs}

    model = Noisy([keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    data = (X, Y) if source == "arrays" else (tf.data.Dataset.from_tensor_slices((X, Y)).batch(5),)
    return model.fit(*data, batch_size=5, epochs=3, shuffle=False, verbose=0).history, model.get_weights()


@pytest.mark.parametrize("source", ["arrays", "dataset"])
def test_an_overridden_step_draws_stocks_random_numbers(twins, source):
    twins.compare(own_train_step, source)


def variable_made_of_data():
    kept = []

    class Centring(keras.Model):
        def predict_step(self, x):
            if not kept:
                kept.append(tf.Variable(tf.reduce_mean(x)))
            return x - kept[0]

    return Centring().predict(X, batch_size=8, verbose=0)


def test_a_step_may_make_a_variable_of_its_first_batch(twins):
    twins.compare(variable_made_of_data)


def steps_without_logs():
    class Silent(keras.Sequential):
        def train_step(self, data):
            super().train_step(data)
            return {}

    model = Silent([keras.layers.Dense(1)])
    model.compile("sgd", "mse")
    model.fit(X, Y, batch_size=8, verbose=0)
    return model.get_weights(), int(model.optimizer.iterations.numpy())


def test_a_step_that_returns_nothing_still_trains(twins):
    assert twins.compare(steps_without_logs)[1] == 3


def own_train_function(epoch):
    model = dense_model()
    model.fit(X, Y, verbose=0)
    function = tf.function(lambda iterator: model.train_step(next(iterator)))

    def replace(now, _):
        if now == epoch:
            model.train_function = function

    callbacks = [keras.callbacks.LambdaCallback(on_epoch_begin=replace)]
    return model.fit(X, Y, 4, 3, steps_per_epoch=2, callbacks=callbacks, verbose=0).history


@pytest.mark.parametrize("epoch", [0, 1])
def test_a_users_own_train_function_gets_a_true_iterator(twins, epoch):
    twins.compare(own_train_function, epoch)


def traces():
    counts = []

    class Counting(keras.layers.Layer):
        def call(self, x):
            counts.append(1)
            return x

    model = keras.Sequential([keras.Input((3,)), Counting(), keras.layers.Dense(1)])
    model.compile("adam", "mse")
    for _ in range(2):
        model.fit(X, Y, batch_size=5, validation_data=(X, Y), verbose=0)
        for rows in range(1, 6):
            model.predict(X[:rows], verbose=0)
    return len(counts)


def test_steps_are_traced_no_more_often_than_on_stock(twins):
    stock, ours = twins.run(traces)
    assert 0 < ours <= stock


def odd_outputs():
    class Odd(keras.Model):
        def call(self, x):
            return {"same": x, "total": tf.reduce_sum(x), "both": (x[:, 0], [tf.strings.as_string(x[:, 1])])}

    class Widening(keras.Model):
        def call(self, x):
            return x @ tf.transpose(x)

    class Sparse(keras.Model):
        def call(self, x):
            return tf.sparse.to_dense(x)

    ragged = Widening().predict(X[:5], batch_size=3, verbose=0)
    sparse = Sparse().predict(tf.sparse.from_dense(X), batch_size=5, verbose=0)
    return Odd().predict(X, batch_size=5, verbose=0), ragged.to_list(), sparse


def test_predictions_of_every_form(twins):
    twins.compare(odd_outputs)


def several_inputs_and_outputs():
    inputs = {name: keras.Input((3,), name=name) for name in ("b", "a")}
    outputs = {"y": keras.layers.Dense(1)(inputs["a"]), "x": keras.layers.Dense(2)(inputs["b"] - inputs["a"])}
    model = keras.Model(inputs, outputs)
    model.compile("sgd", {"x": "mae", "y": "mse"})
    x = {"b": X, "a": X[::-1] * 2}
    history = model.fit(x, {"y": Y, "x": X[:, :2]}, batch_size=5, epochs=2, verbose=0)
    return history.history, model.predict(x, batch_size=5, verbose=0)


def test_named_inputs_and_outputs_keep_their_places(twins):
    twins.compare(several_inputs_and_outputs)


def under_a_strategy():
    x = numbers(24, 5, 3)
    with tf.distribute.MirroredStrategy(["CPU:0"]).scope():
        model = recurrent_model()
    return model.fit(x, Y, batch_size=8, verbose=0).history, model.predict(x, verbose=0)


def test_a_distribution_strategy(twins):
    twins.compare(under_a_strategy)


def switching_to_eager():
    eager = []

    class Telling(keras.Model):
        def call(self, x):
            eager.append(tf.executing_eagerly())
            return x

    model = Telling()
    for _ in range(2):
        model.predict(X, verbose=0)
    eager.clear()
    tf.config.run_functions_eagerly(True)
    try:
        model.predict(X, verbose=0)
    finally:
        tf.config.run_functions_eagerly(False)
    return eager


def test_running_functions_eagerly_is_obeyed(twins):
    assert twins.compare(switching_to_eager) == [True]


def gradient_of_a_step_function():
    model, x = recurrent_model(), tf.constant(numbers(2, 5, 3))
    for _ in range(2):
        model.predict(x, verbose=0)
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = model.predict_function([x])
    return to_numpy(tape.gradient(y, x))


def test_a_tape_sees_through_the_predict_function(twins):
    twins.compare(gradient_of_a_step_function)


def errors_in_steps():
    model = keras.Sequential([keras.layers.Embedding(5, 2), keras.layers.GRU(2), keras.layers.Dense(3)])
    model.compile("sgd", keras.losses.SparseCategoricalCrossentropy(from_logits=True))
    ids, labels = np.ones((4, 3), "int32"), np.ones(4, "int32")
    model.fit(ids, labels, epochs=2, verbose=0)
    errors = [
        error_class(lambda: model.fit(ids * 5, labels, verbose=0)),
        error_class(lambda: model.evaluate(ids, labels * 3, verbose=0)),
        error_class(lambda: model.predict(ids[..., None, None], verbose=0)),
        error_class(lambda: keras.Sequential([keras.layers.Dense(1)]).fit(X, Y)),
    ]
    return errors, model.fit(ids, labels, verbose=0).history


def test_errors_keep_their_class_and_training_goes_on(twins):
    twins.compare(errors_in_steps)


def embedding_under_rmsprop(**options):
    keras.utils.set_random_seed(1)
    layers = [keras.layers.Embedding(9, 3), keras.layers.Flatten(), keras.layers.Dense(1)]
    model = keras.Sequential([keras.Input((4,), dtype="int32"), *layers])
    model.compile(keras.optimizers.RMSprop(0.01, **options), "mse")
    # Ids repeat within a batch, and the last two rows of the table are never used.
    model.fit(np.arange(96).reshape(24, 4) ** 2 % 7, Y, batch_size=6, epochs=2, verbose=0)
    return model.get_weights()


@pytest.mark.parametrize("options", [{}, {"momentum": 0.5, "centered": True}, {"clipnorm": 0.1}], ids=str)
def test_rmsprop_updates_an_embedding_as_on_stock(twins, options):
    twins.compare(embedding_under_rmsprop, **options)


def test_rmsprop_leaves_no_branch_or_scatter_to_tensorflow():
    def left():
        rows = wootz.report()["left_to_tensorflow"]
        return [row for row in rows if row["op"] in ("Switch", "ResourceScatterSub")]

    before = left()
    embedding_under_rmsprop()
    assert left() == before
