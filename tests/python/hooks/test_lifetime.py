"""Threads, interrupts, forks, copies and memory: the life of a process that trains."""

import concurrent.futures
import copy
import gc
import os
import pickle
import resource
import signal
import threading
import time
import warnings
import weakref

import keras
import numpy as np
import pytest
import tensorflow as tf
from recording import dense_model, numbers, recurrent_model

X, Y = numbers(64, 5, 3), numbers(64, 1)


def predictions_from_threads():
    model = recurrent_model()
    with concurrent.futures.ThreadPoolExecutor(4) as pool:
        return list(
            pool.map(lambda index: model.predict(X[index : index + 1 + index % 3], verbose=0), range(60))
        )


def test_predict_from_several_threads(twins):
    twins.compare(predictions_from_threads)


def interrupted_fit():
    model = recurrent_model()
    start = model.get_weights()
    stopped = threading.Event()

    def press_ctrl_c():
        # Keras converts its logs under a bare `except`, which swallows a press now and then.
        pause = 0.05
        while not stopped.wait(pause):
            os.kill(os.getpid(), signal.SIGINT)
            pause = 5

    user = threading.Thread(target=press_ctrl_c, daemon=True)
    arm = keras.callbacks.LambdaCallback(on_epoch_end=lambda epoch, logs: epoch or user.start())
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, Y, batch_size=1, epochs=10**6, callbacks=[arm], verbose=0)
    stopped.set()
    steps = int(model.optimizer.iterations.numpy())
    assert steps >= len(X)

    model.set_weights(start)
    for variable in model.optimizer.variables[2:]:
        variable.assign(tf.zeros_like(variable.value))
    model.optimizer.iterations.assign(0)
    return model.fit(X, Y, epochs=2, verbose=0).history


def test_ctrl_c_stops_fit_and_a_new_fit_works(twins):
    twins.compare(interrupted_fit)


def copies():
    model = recurrent_model()
    model.fit(X, Y, verbose=0)
    models = [pickle.loads(pickle.dumps(model)), copy.deepcopy(model), model]
    return [each.fit(X, Y, epochs=2, verbose=0).history for each in models]


def test_pickled_and_copied_models_train_on_their_own(twins):
    first, second, original = twins.compare(copies)
    assert first == second == original


def forking():
    model = recurrent_model()
    model.fit(X, Y, verbose=0)
    expected = model(X).numpy()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        child = os.fork()
    if child == 0:
        # TensorFlow's own threads are gone in the child, so on stock only small eager calls work there.
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            os._exit(0 if np.allclose(model(X), expected, atol=1e-6) else 1)
        finally:
            os._exit(2)
    return os.waitpid(child, 0)[1], model.fit(X, Y, verbose=0).history


def test_a_forked_child_can_call_a_model_and_its_parent_goes_on(twins):
    status, _ = twins.compare(forking)
    assert status == 0


def survivors():
    x = X.copy()
    model = recurrent_model()
    model.fit(x, Y, validation_split=0.5, verbose=0)
    model.predict(x, verbose=0)
    watched = {"model": model, "data": x, "variable": model.weights[0].value}
    watched = {name: weakref.ref(value) for name, value in watched.items()}
    del model, x
    for _ in range(3):
        gc.collect()
    return [name for name, reference in watched.items() if reference() is not None]


def test_a_dropped_model_and_its_data_are_freed(twins):
    assert twins.wootz.run(survivors) == []


def dropping_models_while_others_run():
    survivor = recurrent_model()
    expected = survivor.predict(X, verbose=0)
    done = threading.Event()

    def keep_predicting():
        agreements = []
        while not done.wait(0.001):
            agreements.append(np.array_equal(survivor.predict(X, verbose=0), expected))
        return agreements

    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        agreements = pool.submit(keep_predicting)
        try:
            for _ in range(4):
                recurrent_model().predict(X, verbose=0)
                gc.collect()
        finally:
            done.set()
        return agreements.result()


def test_dropping_a_model_does_not_disturb_its_like(twins):
    assert set(twins.wootz.run(dropping_models_while_others_run)) == {True}


def resident_megabytes():
    gc.collect()
    with open("/proc/self/statm") as file:  # noqa: PTH123
        return int(file.read().split()[1]) * resource.getpagesize() / 2**20


needs_proc = pytest.mark.skipif(
    not os.access("/proc/self/statm", os.R_OK), reason="reads memory use from /proc"
)


def growth_over_models():
    """Each model has 32 MB of weights, and 64 MB more in its optimizer."""
    sizes = []
    for _ in range(6):
        model = keras.Sequential([keras.layers.Embedding(2**19, 16), keras.layers.LSTM(2)])
        model.compile("adam", "mse")
        model.fit(np.ones((4, 3), "int32"), np.ones((4, 2)), epochs=2, verbose=0)
        del model
        gc.collect()
        sizes.append(resident_megabytes())
    return min(sizes[-2:]) - max(sizes[:2])


@needs_proc
def test_the_memory_of_dropped_models_comes_back(twins):
    assert twins.wootz.run(growth_over_models) < 64


def growth_over_steps():
    class Shuffling(keras.layers.Layer):
        def call(self, x):
            return tf.gather(x, tf.argsort(tf.random.uniform(tf.shape(x)[1:2])), axis=1)

    model = keras.Sequential(
        [keras.Input((50, 64)), Shuffling(), keras.layers.GRU(16), keras.layers.Dense(1)]
    )
    model.compile("adam", "mse")
    x = numbers(64, 50, 64)
    sizes = []
    for _ in range(3):
        model.fit(x, Y, batch_size=8, epochs=100, verbose=0)
        for _ in range(300):
            model.predict(x[:8], verbose=0)
        sizes.append(resident_megabytes())
    return sizes[-1] - sizes[0]


@needs_proc
def test_memory_stays_flat_over_many_steps(twins):
    # Keeping the 100 kB batch of each of those 2,200 steps would take 220 MB.
    assert twins.wootz.run(growth_over_steps) < 20


def many_small_steps():
    model, x = dense_model(outputs=8), numbers(2000, 8)
    losses = model.fit(x, x, batch_size=1, epochs=5, verbose=0).history["loss"]
    return int(model.optimizer.iterations.numpy()), losses


def test_an_autoencoder_with_batches_of_one_ends(twins):
    steps, losses = twins.wootz.run(many_small_steps)
    assert steps == 10000
    assert losses[-1] < losses[0]


def processor_share_while_idle():
    model = keras.Sequential([keras.layers.LSTM(128), keras.layers.Dense(1)])
    model.compile("adam", "mse")
    model.fit(X, Y, epochs=3, verbose=0)
    time.sleep(0.3)
    start = time.process_time()
    time.sleep(1)
    return time.process_time() - start


def test_an_idle_process_uses_no_processor_time(twins):
    assert twins.wootz.run(processor_share_while_idle) < 0.02
