"""Faults that users of other plugins have reported, on the GPU; and a GPU that fails in mid-training."""

import os
import re

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers
from support import assert_same
from traffic import BATCH, counting, data, devices_of, fit, model_of, numbers, state_of, steady_step

import wootz


def ballast(x):
    """Enough work to make a cluster worth forming."""
    return tf.sin(x) * x + tf.cos(x) * 2


def traced(function):
    both = tf.function(lambda extra, *inputs: (function(*inputs), ballast(extra)), autograph=False)
    return lambda *inputs: both(tf.ones([]), *inputs)[0]


def tf_61650_relu_survives_fusion():
    negative = keras.initializers.Constant(-1)
    model = keras.Sequential(
        [layers.Dense(2, "relu", kernel_initializer=negative), layers.Dense(3, "sigmoid")]
    )
    x = np.float32([[1, 0, 0]])
    for result in (model(x), traced(model)(x), model.predict(x, verbose=0)):
        np.testing.assert_array_equal(result, [[0.5] * 3])
    return True


def keras_18370_the_loss_falls():
    labels = np.arange(128) % 10
    model = keras.Sequential([layers.Dense(512, "relu"), layers.Dense(10, "softmax")])
    model.compile("adam", "sparse_categorical_crossentropy")
    losses = model.fit(numbers(10, 49)[labels] + numbers(128, 49), labels, epochs=3, verbose=0).history[
        "loss"
    ]
    assert losses == sorted(losses, reverse=True)
    return losses


def mac_230_the_filter_gradient_is_in_order():
    def filter_gradient(x, kernel):
        with tf.GradientTape() as tape:
            tape.watch(kernel)
            total = tf.reduce_sum(tf.nn.conv2d(x, kernel, 1, "VALID"))
        return tf.reshape(tape.gradient(total, kernel), [-1])

    gradient = traced(filter_gradient)(tf.reshape(tf.range(18.0), [1, 3, 3, 2]), tf.ones([2, 2, 2, 1]))
    np.testing.assert_array_equal(gradient, [16, 20, 24, 28, 40, 44, 48, 52])
    return True


def tf_53505_draws_differ():
    generator = keras.random.SeedGenerator(5)
    draw = traced(lambda x: keras.random.dropout(x, 0.5, seed=generator))
    masks = np.array([draw(tf.ones(64)) for _ in range(3)])
    assert len(np.unique(masks, axis=0)) == 3
    return masks


def masked_lstm(**options):
    ids = np.int32([[0, 0, 0, 0], [0, 3, 1, 2], [4, 4, 0, 1]])
    return keras.Sequential([layers.Embedding(5, 3, mask_zero=True), layers.LSTM(5, **options)]), ids


def tf_43103_a_row_of_padding_gives_zeros():
    model, ids = masked_lstm()
    results = np.array([model(ids), traced(model)(ids), model.predict(ids, verbose=0)])
    assert not results[:, 0].any()
    return results


def tf_60192_a_masked_layer_repeats_its_bits():
    model, ids = masked_lstm()
    assert len({model.predict_on_batch(ids).tobytes() for _ in range(1000)}) == 1
    return True


def tf_38236_recurrent_dropout_stays_in_the_fused_layer():
    def step(**options):
        model, ids = masked_lstm(**options)
        model.compile("sgd", "mse")
        with counting() as counts:
            history = model.fit(np.tile(ids, 8), np.ones((3, 5)), verbose=0, shuffle=False).history
        return history, counts["dispatches"]

    (_, plain), (history, dropping) = step(), step(recurrent_dropout=0.1)
    assert dropping <= plain + 8, "there are dispatches for each of the 32 time steps"
    return history


def tf_55455_a_gru_under_a_tape():
    layer, x = layers.GRU(4), tf.constant(numbers(4, 4, 4))

    def gradients(x):
        with tf.GradientTape() as tape:
            total = tf.reduce_sum(layer(x))
        return tape.gradient(total, layer.trainable_variables)

    return [gradient.numpy() for function in (gradients, traced(gradients)) for gradient in function(x)]


def tf_57549_gather_nd_on_a_variable():
    variable = tf.Variable(numbers(3, 3))

    @tf.function
    def step(x):
        variable.assign_add(ballast(x))
        return tf.gather_nd(variable, [[0, 1], [2, 2]]), variable.gather_nd([[1, 0]])

    return [result.numpy() for _ in range(3) for result in step(tf.ones([3, 3]))]


def tf_60616_memory_stays_flat():
    table = tf.Variable(numbers(64, 64))

    @tf.function
    def step(x):
        table.assign(tf.tanh(tf.gather(table, tf.argsort(tf.random.uniform([64]))) + ballast(x)))

    def memory_after(steps):
        for _ in range(steps):
            step(tf.ones([64, 64]))
        return tf.test.gpu_device_name() and tf.config.experimental.get_memory_info("GPU:0")["current"]

    assert memory_after(20) == memory_after(200)
    return True


def tf_50395_an_autoencoder_with_batches_of_one_ends():
    model = keras.Sequential([layers.Dense(2, "relu"), layers.Dense(6)])
    model.compile("sgd", "mse")
    x = numbers(500, 6)
    return model.fit(x, x, batch_size=1, verbose=0, shuffle=False).history


def dml_332_jit_compile_trains():
    model = model_of()
    fit(model, 3)
    model.compile("sgd", "mse", jit_compile=True)
    return fit(model, 2)


def dml_297_batch_norm_keeps_its_averages():
    model = model_of(middle=layers.BatchNormalization(momentum=0.5))
    fit(model, 6)
    return model.layers[1].get_weights(), model.predict(data(1)[0], verbose=0)


def on_the_gpu(name):
    """Returns what the scenario does, and sees to it that the engine has used the GPU alone."""
    with counting() as counts:
        result = globals()[name]()
    if os.environ["WOOTZ"] == "on":
        assert counts["gpu"] > 0
        # Under an eager tape, a recurrent layer's forward pass is the CPU's.
        assert counts["cpu"] == (name == "tf_55455_a_gru_under_a_tape"), wootz.report()
    return result


@pytest.mark.parametrize("name", [name for name in globals() if re.match(r"(tf|keras|mac|dml)_\d", name)])
def test_reported_fault(gpu, name):
    gpu.compare(on_the_gpu, name, tolerance=2e-4)


def running_product():
    return traced(tf.math.cumprod)(np.int32([2, -3, 4])).numpy()


def test_shaders_are_not_compiled_with_denormals_flushed(gpu):
    # The product starts from the integer 1, whose bits are those of a denormal float.
    assert gpu.compare(on_the_gpu, "running_product").tolist() == [2, -6, -24]


def legacy_adam_in_float64():
    import tf_keras

    variables = [tf.Variable(numbers(33, 2, seed=seed).astype("float64")) for seed in range(2)]
    optimizer = tf_keras.optimizers.legacy.Adam(0.1)
    for _ in range(6):
        with tf.device("/GPU:0"):
            with tf.GradientTape() as tape:
                loss = tf.reduce_sum(tf.sin(variables[0][1:, 0] * variables[1][:-1, 1]))
            optimizer.apply_gradients(zip(tape.gradient(loss, variables), variables, strict=True))
    return [variable.numpy() for variable in variables]


def all_data_as_constants():
    with tf.Graph().as_default(), tf.compat.v1.Session().as_default():
        model = model_of("tf_keras")
        return model.fit(*map(tf.constant, data(8)), steps_per_epoch=4, verbose=0).history


def test_faults_with_tf_keras(gpu):
    pytest.importorskip("tf_keras")
    gpu.compare(legacy_adam_in_float64, tolerance=0)
    gpu.compare(on_the_gpu, "all_data_as_constants", tolerance=1e-4)


def step_of(workload):
    """The workloads' models, on batches that a software device can afford."""
    if workload == "masked_lstm":
        stack = [layers.Embedding(10001, 16, mask_zero=True), layers.LSTM(16), layers.Dense(1, "sigmoid")]
        x, loss = np.arange(32 * 25).reshape(32, 25) % 7, "binary_crossentropy"
    elif workload == "price_lstm":
        stack = [layers.LSTM(50, return_sequences=True), layers.Dropout(0.2), layers.LSTM(50)]
        stack += [layers.Dropout(0.2), layers.Dense(1)]
        x, loss = numbers(4, 60, 1), "mse"
    else:
        stack = [layers.Conv2D(32, 3, activation="relu"), layers.MaxPooling2D()]
        stack += [layers.Conv2D(64, 3, activation="relu"), layers.MaxPooling2D(), layers.Flatten()]
        stack += [layers.Dropout(0.5), layers.Dense(10, "softmax")]
        x, loss = numbers(4, 28, 28, 1), "sparse_categorical_crossentropy"
    model = keras.Sequential(stack)
    model.compile("adam", loss, metrics=None if loss == "mse" else ["accuracy"])
    rows = np.concatenate([x] * 4)
    return steady_step(model, rows, np.arange(len(rows)) % 2, len(x))


@pytest.mark.parametrize(("workload", "limit"), [("masked_lstm", 40), ("mnist_cnn", 40), ("price_lstm", 60)])
def test_a_step_is_one_program_of_few_dispatches(gpu, workload, limit):
    step = gpu.wootz.run(step_of, workload)
    assert (step["cpu"], step["gpu"]) == (0, 1)
    assert 0 < step["dispatches"] <= limit


def train_on(batches):
    model, (x, y) = model_of(), data(10)
    rows = np.arange(10 * BATCH).reshape(10, BATCH)[batches].ravel()
    with counting() as counts:
        model.fit(x[rows], y[rows], batch_size=BATCH, shuffle=False, verbose=0)
    return state_of(model), int(model.optimizer.iterations), counts


@pytest.mark.parametrize(("fault", "words"), [("exhaust", "ran out of memory"), ("lose", "no step was lost")])
def test_training_goes_on_from_the_current_weights(gpu, afresh, fault, words):
    everything = list(range(10))
    (state, _, counts), (_, warning) = afresh(train_on, everything, switches=f"{fault}=7")
    assert words in warning
    assert counts["gpu"] > 3
    assert counts["cpu"] > 0
    assert_same(state, gpu.stock.run(train_on, everything)[0], 1e-4)


def test_training_goes_on_from_the_last_host_copy(gpu, afresh):
    (state, iterations, counts), (_, warning) = afresh(train_on, list(range(10)), switches="wipe=7")
    lost = int(re.search(r"(\d+) steps? (were|was) lost", warning)[1])
    assert iterations == 10 - lost < 10
    # Weights, moments, counter and seed are just as if those batches had never been.
    kept = [*range(counts["gpu"] - lost), *range(counts["gpu"], 10)]
    assert_same(state, gpu.stock.run(train_on, kept)[0], 1e-4)


def gan_with_growing_batches():
    def net(*stack):
        return keras.Sequential(
            [keras.Input((256, 256, 1)), layers.Conv2D(2, 4, 4), layers.LeakyReLU(), *stack]
        )

    keras.utils.set_random_seed(0)
    nets = painter, critic = (
        net(layers.Conv2DTranspose(1, 4, 4, activation="tanh")),
        net(layers.Conv2D(1, 4, 4)),
    )
    optimizers = [keras.optimizers.SGD(0.01, momentum=0.5) for _ in nets]
    for model, optimizer in zip(nets, optimizers, strict=True):
        optimizer.build(model.trainable_variables)

    @tf.function(input_signature=[tf.TensorSpec([None, 256, 256, 1])])
    def step(photo):
        with tf.GradientTape(persistent=True) as tape:
            fake, real = critic(painter(photo)), critic(photo)
            losses = tf.reduce_mean((fake - 1) ** 2), tf.reduce_mean((real - 1) ** 2 + fake**2)
        for model, optimizer, loss in zip(nets, optimizers, losses, strict=True):
            optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return losses

    losses, devices = [], []
    for batch in (1, 2, 16):
        devices += devices_of(lambda batch=batch: losses.append(np.array(step(numbers(batch, 256, 256, 1)))))
    peak = tf.test.gpu_device_name() and tf.config.experimental.get_memory_info("GPU:0")["peak"]
    return losses, devices, peak


def test_a_gan_outgrows_its_budget_and_goes_on(gpu, afresh):
    budget = 6 << 20
    (losses, devices, peak), (_, warning) = afresh(gan_with_growing_batches, switches=f"budget={budget}")
    assert (devices[0], devices[-1]) == ("gpu", "cpu")
    assert 0 < peak <= budget
    assert "ran out of memory" in warning
    assert_same(losses, gpu.stock.run(gan_with_growing_batches)[0], 1e-4)
