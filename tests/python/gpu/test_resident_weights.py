"""Under `fit` the variables stay on the GPU, and whoever looks at them sees their current values."""

import importlib.util
import multiprocessing
import os
import signal
import threading
import time

import keras
import numpy as np
import pytest
import tensorflow as tf
from support import TIMEOUT_SECONDS, assert_same
from tensorflow.python import pywrap_tfe
from traffic import (
    BATCH,
    WEIGHT_BYTES,
    after_each_step,
    counting,
    data,
    fit,
    model_of,
    numbers,
    state_of,
    steady_step,
    totals,
)

import wootz

needs_tf_keras = pytest.mark.skipif(
    not importlib.util.find_spec("tf_keras"), reason="tf-keras is not installed"
)
either_keras = pytest.mark.parametrize("package", ["keras", pytest.param("tf_keras", marks=needs_tf_keras)])


def traffic_of_a_step(package):
    entry_points = dict(vars(pywrap_tfe))
    large_constant = numbers(64, 64)
    middle = importlib.import_module(package).layers.Lambda(lambda x: tf.matmul(x, large_constant))
    step = steady_step(model_of(package, middle), *data(6), BATCH, verbose=1)
    assert vars(pywrap_tfe) == entry_points
    return step


@either_keras
def test_only_the_batch_goes_in_and_the_metrics_come_out(gpu, package):
    step = gpu.wootz.run(traffic_of_a_step, package)
    assert (step["cpu"], step["gpu"], step["submits"]) == (0, 1, 1)
    batch_bytes = 4 * BATCH * 65
    assert batch_bytes <= step["bytes_to_gpu"] <= batch_bytes + 512
    assert 0 < step["bytes_from_gpu"] <= 512


def train_in_a_session():
    with tf.Graph().as_default(), tf.compat.v1.Session().as_default():
        model, seen = model_of("tf_keras"), []
        step = steady_step(model, *data(6), BATCH, shuffle=False)
        look = after_each_step(model, lambda step: step % 4 == 3 and seen.append(model.get_weights()))
        return (fit(model, 10, callbacks=[look]), seen, model.get_weights()), step


@needs_tf_keras
def test_they_stay_with_eager_execution_off(gpu):
    (expected, _), (actual, step) = gpu.run(train_in_a_session)
    assert_same(actual, expected, 1e-4)
    assert 0 < step["bytes_from_gpu"] <= 512


def meddle(package, folder):
    """Each way to look comes after a few steps that nobody has watched."""
    model, seen = model_of(package), []
    kernel, (x, y) = model.layers[0].kernel, data(1)
    path = str(folder / f"{os.getpid()}.weights.h5")
    checkpoint = tf.train.Checkpoint(kernel=getattr(kernel, "_value", kernel))

    def in_thread():
        thread = threading.Thread(target=lambda: seen.append(model.get_weights()))
        thread.start()
        thread.join()

    def in_signal_handler():
        before = signal.signal(signal.SIGUSR1, lambda *_: seen.append(kernel.numpy()))
        signal.raise_signal(signal.SIGUSR1)
        signal.signal(signal.SIGUSR1, before)

    def in_a_fork():
        ours, theirs = multiprocessing.Pipe()
        child = multiprocessing.get_context("fork").Process(target=lambda: theirs.send(kernel.numpy()))
        child.start()
        assert ours.poll(TIMEOUT_SECONDS)
        seen.append(ours.recv())
        child.join()

    ways = [
        lambda: seen.append(state_of(model)),
        lambda: seen.append(tf.matmul(x, getattr(kernel, "_value", kernel)).numpy()),
        lambda: seen.append(tf.function(lambda: tf.math.digamma(tf.abs(kernel) + 1))().numpy()),
        lambda: model.save_weights(path),
        lambda: kernel.assign_add(tf.fill(kernel.shape, 0.01)),
        lambda: model.load_weights(path),
        lambda: seen.append(
            tf.train.load_variable(checkpoint.write(path + "c"), "kernel/.ATTRIBUTES/VARIABLE_VALUE")
        ),
        in_thread,
        in_a_fork,
        in_signal_handler,
        lambda: model.set_weights([weight / 2 for weight in model.get_weights()]),
    ]
    meddler = after_each_step(model, lambda step: step % 4 == 3 and ways and ways.pop(0)())
    with counting() as counts:
        history = fit(model, 4 * len(ways) + 3, callbacks=[meddler], validation_data=(x, y))
    assert not ways
    assert counts["bytes_from_gpu"] < 30 * 3 * WEIGHT_BYTES, "most steps wrote back, which proves nothing"
    return seen, history, state_of(model)


@either_keras
def test_weights_are_current_when_read_saved_or_set_in_mid_training(gpu, package, tmp_path):
    gpu.compare(meddle, package, tmp_path, tolerance=1e-4)


def watch_from_a_thread():
    """Returns, for each value that a reader has seen during a fit, after which step it was the true one."""
    model, seen, done = model_of(), [], threading.Event()
    kernel = model.layers[0].kernel
    true = [kernel.numpy()]
    twin = model_of()
    fit(twin, 40, callbacks=[after_each_step(twin, lambda _: true.append(twin.layers[0].kernel.numpy()))])

    def watch():
        while not done.wait(0.01):
            seen.append(kernel.numpy())

    watcher = threading.Thread(target=watch)
    pause = after_each_step(model, lambda _: done.wait(0.002))
    watcher.start()
    try:
        fit(model, 40, callbacks=[pause])
    finally:
        done.set()
        watcher.join()
    return [[np.array_equal(value, step) for step in true].index(True) for value in seen]


def test_another_thread_sees_only_true_weights_and_never_older_ones(gpu):
    steps = gpu.wootz.run(watch_from_a_thread)
    assert steps == sorted(steps)
    assert len(set(steps)) > 2


def read_in_a_pipeline():
    model, seen = model_of(), []
    kernel = model.layers[0].kernel
    options = tf.data.Options()
    options.experimental_optimization.inject_prefetch = False
    values = iter(tf.data.Dataset.range(8).map(lambda _: tf.identity(kernel)).with_options(options))
    fit(model, 8, callbacks=[after_each_step(model, lambda _: seen.append(next(values).numpy()))])
    return seen


def read_in_the_step(how):
    seen = []

    class Spy(keras.layers.Layer):
        def call(self, x, training=False):
            if training and how == "py_function":
                tf.py_function(lambda: seen.append(model.layers[0].kernel.numpy()) or [], [], [])
            if training and how == "kernel":
                return x * tf.reduce_mean(tf.math.lgamma(tf.square(model.layers[0].kernel) + 4))
            return x

    model = model_of(middle=Spy())
    history = fit(model, 6)
    # The function may run before or after its step's update, but must see one of the two.
    return history, state_of(model), [bool(np.all(np.abs(value) < 1) and value.std() > 0.1) for value in seen]


def read_by_a_generator():
    model = model_of()
    sane = []

    def batches():
        while True:
            value = model.layers[0].kernel.numpy()
            sane.append(bool(np.all(np.abs(value) < 1) and value.std() > 0.1))
            yield data(1)

    model.fit(batches(), steps_per_epoch=12, verbose=0, shuffle=False)
    return state_of(model), all(sane)


def copy_on_read():
    """After a sparse read, TensorFlow copies the variable at each read and each assignment."""
    model = model_of()
    gather = after_each_step(model, lambda step: step == 3 and model.layers[0].kernel.value.sparse_read([0]))
    return fit(model, 9, callbacks=[gather]), state_of(model)


def change_of_shape():
    model = model_of()
    x, y = data(6)
    history = model.fit(x[1:], y[1:], batch_size=BATCH, epochs=2, shuffle=False, verbose=0).history
    return history, state_of(model), model.train_on_batch(x[:BATCH], y[:BATCH]), state_of(model)


def end_early(error):
    model = model_of()

    def stop(step):
        if step == 5:
            raise error

    with pytest.raises(error):
        fit(model, 8, callbacks=[after_each_step(model, stop)])
    return state_of(model)


def bad_batch():
    model = keras.Sequential([keras.Input((2,), dtype="int32"), keras.layers.Embedding(9, 4)])
    model.compile("sgd", "mse")
    ids = np.arange(48).reshape(24, 2) % 9
    ids[21] = 50
    with pytest.raises(tf.errors.InvalidArgumentError, match="50"):
        model.fit(ids, np.ones((24, 2, 4)), batch_size=BATCH, shuffle=False, verbose=0)
    return model.get_weights()


@pytest.mark.parametrize(
    "scenario",
    [
        (read_in_a_pipeline,),
        (read_in_the_step, "py_function"),
        (read_in_the_step, "kernel"),
        (read_by_a_generator,),
        (copy_on_read,),
        (change_of_shape,),
        (end_early, KeyboardInterrupt),
        (bad_batch,),
    ],
    ids=lambda scenario: "-".join(getattr(part, "__name__", part) for part in scenario),
)
def test_no_stale_weight_is_seen(gpu, scenario):
    gpu.compare(*scenario, tolerance=1e-4)


def train_until_auto_has_moved(steps):
    """Stops after so many steps, or else a few after the move."""
    model, before = model_of(), totals()

    def stop(step):
        model.stop_training = step + 1 == steps if steps else (totals() - before)["gpu"] == 5
        if not steps and step > 3:
            time.sleep(0.1)  # The trial runs beside the steps.

    fit(model, 1000, callbacks=[after_each_step(model, stop)])
    return state_of(model), int(model.optimizer.iterations), totals() - before, str(wootz.report())


def test_auto_moves_to_a_gpu_with_unified_memory_in_mid_training(gpu, afresh):
    switches = "hardware,eager,flatter,unified"
    (state, steps, counts, report), _ = afresh(
        train_until_auto_has_moved, 0, switches=switches, device="auto"
    )
    assert (counts["cpu"], counts["gpu"]) == (steps - 5, 5)
    assert "GPU ms" in report
    assert_same(state, gpu.stock.run(train_until_auto_has_moved, steps)[0], 1e-3)
