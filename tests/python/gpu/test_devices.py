"""Scripts that were written for tensorflow-metal find the GPU, and can keep work off it."""

import importlib.util
import os
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf
from tensorflow.python.client import device_lib
from tensorflow.python.eager import context
from traffic import counting, devices_of, fit, model_of, numbers

import wootz

needs_tf_keras = pytest.mark.skipif(
    not importlib.util.find_spec("tf_keras"), reason="tf-keras is not installed"
)


def work(x):
    return tf.sin(x) * x + tf.cos(x) / x


def call(function=None):
    return (function or tf.function(work))(tf.constant(numbers(8)))


def listings():
    from tensorflow.config import list_physical_devices

    lists = [
        list_physical_devices(),
        tf.compat.v1.config.experimental.list_physical_devices(),
        tf.config.get_visible_devices(),
        tf.config.list_logical_devices(),
        device_lib.list_local_devices(),
    ]
    gpus = [[device.name for device in devices if device.device_type == "GPU"] for devices in lists]
    return gpus, tf.test.gpu_device_name(), tf.test.is_gpu_available()


PHYSICAL, LOGICAL = ["/physical_device:GPU:0"], ["/device:GPU:0"]
NONE = ([[]] * 5, "", False)


def usual_preamble():
    [device] = tf.config.list_physical_devices("GPU")
    tf.config.set_visible_devices(device, "GPU")
    tf.config.experimental.set_memory_growth(device, True)
    assert tf.config.experimental.get_memory_growth(device)
    assert tf.config.experimental.get_device_details(device)["device_name"]
    function = tf.function(work)
    assert devices_of(lambda: call(function)) == ["gpu"]
    memory = tf.config.experimental.get_memory_info("GPU:0")
    assert 0 < memory["current"] <= memory["peak"]
    tf.config.experimental.reset_memory_stats("GPU:0")
    memory = tf.config.experimental.get_memory_info("GPU:0")
    assert memory["current"] == memory["peak"]
    with pytest.raises(ValueError, match="GPU:1"):
        tf.config.experimental.get_memory_info("GPU:1")
    shown = listings()
    tf.config.set_visible_devices([], "GPU")
    try:
        return shown, listings(), devices_of(call), str(wootz.report())
    finally:
        tf.config.set_visible_devices([device], "GPU")


def test_the_gpu_is_listed_and_can_be_hidden(gpu):
    shown, hidden, devices, report = gpu.wootz.run(usual_preamble)
    assert shown == ([PHYSICAL] * 3 + [LOGICAL] * 2, LOGICAL[0], True)
    assert hidden == ([PHYSICAL] * 2 + [[]] * 3, "", False)
    assert devices == ["cpu"]
    assert all(words in report for words in ("On the GPU", "dispatches", "submits", "bytes out"))


def scopes():
    def pinned_inside(x):
        with tf.device("/CPU:0"):
            return work(x)

    function, inner, model, layer = (
        tf.function(work),
        tf.function(pinned_inside),
        model_of(),
        keras.layers.GRU(2),
    )
    call(inner)

    def within(*devices, action=lambda: call(function), scope=tf.device):
        with scope(devices[0]):
            return within(*devices[1:], action=action) if devices[1:] else devices_of(action)

    def session(device):
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            x = tf.compat.v1.placeholder("float32")
            with tf.compat.v1.device(device):
                y = tf.identity(work(x))
            return devices_of(lambda: session.run(y, {x: numbers(8)}))

    on_cpu = {
        "function": within("/CPU:0"),
        "fit": within("/cpu:0", action=lambda: fit(model, 4)),
        "eager layer": within("CPU", action=lambda: layer(numbers(2, 3, 2))),
        "keras.device": within("cpu:0", scope=keras.device),
        "traced": devices_of(lambda: call(inner)),
        "traced earlier": devices_of(lambda: call(tf.function(lambda x: inner(x)))),
        "session": session("/cpu:0"),
    }
    on_gpu = {
        "afterwards": devices_of(lambda: call(function)),
        "named": within("/GPU:0"),
        "logical": within(tf.config.list_logical_devices("GPU")[0]),
        "nested": within("/CPU:0", "/gpu:0"),
        "fit": within("/GPU:0", action=lambda: fit(model, 4)),
        "session": session("/gpu:0"),
    }
    return on_cpu, on_gpu


def test_device_scopes(gpu):
    on_cpu, on_gpu = gpu.wootz.run(scopes)
    assert on_cpu == {case: ["cpu"] for case in on_cpu}
    assert on_gpu == {case: ["gpu"] for case in on_gpu}


def under_strategies(has_gpu):
    device = "/GPU:0" if has_gpu else "/CPU:0"
    distribute, losses = tf.distribute, []
    for strategy in (
        distribute.MirroredStrategy(),
        distribute.MirroredStrategy(devices=[device]),
        distribute.OneDeviceStrategy(device),
    ):
        with strategy.scope():
            model = model_of()
        with counting() as counts:
            losses += fit(model, 2)["loss"]
        assert (strategy.num_replicas_in_sync, counts["gpu"] >= 2) == (1, has_gpu)
    return losses


def test_strategies_train_on_the_gpu(gpu):
    expected = gpu.stock.run(under_strategies, False)
    np.testing.assert_allclose(gpu.wootz.run(under_strategies, True), expected, rtol=1e-4)


def recurrent_model(package):
    keras = importlib.import_module(package)
    keras.utils.set_random_seed(0)
    x = numbers(4, 5, 3)
    with tf.device("/GPU:0"):
        model = keras.Sequential([keras.Input((5, 3)), keras.layers.LSTM(4)])
        model.compile("adam", "mse")
        assert not model.jit_compile
        assert not getattr(model.optimizer, "jit_compile", False)
        with counting() as counts:
            losses = model.fit(x, np.ones((4, 4)), epochs=2, verbose=0).history["loss"]
    # Here the layer keeps Keras's own code, which picks cuDNN if it knows of a GPU.
    traced = tf.function(model).get_concrete_function(x).graph.as_graph_def()
    assert package == "tf_keras" or "Cudnn" not in str(traced)
    if os.environ["WOOTZ"] == "on":
        assert counts["gpu"] == 2
        assert type(model.train_function).__module__.startswith("wootz.")
    return losses


@pytest.mark.parametrize("package", ["keras", pytest.param("tf_keras", marks=needs_tf_keras)])
def test_keras_turns_to_neither_xla_nor_cudnn(gpu, package):
    gpu.compare(recurrent_model, package)


def train_and_list():
    return listings(), devices_of(lambda: fit(model_of(), 3))


def test_a_machine_with_no_vulkan_runs_on_the_cpu(afresh):
    result, [banner] = afresh(train_and_list, switches="absent", device="auto")
    assert result == (NONE, ["cpu"])
    assert "Wootz is on" in banner


def beside_a_gpu_of_tensorflows():
    real = context.PhysicalDevice("/physical_device:GPU:0", "GPU")
    found = [b"/physical_device:CPU:0", real.name.encode()]
    with mock.patch.object(context.pywrap_tfe, "TF_ListPhysicalDevices", return_value=found):
        listed = tf.config.list_physical_devices("GPU")
    tf.config.set_visible_devices([], "GPU")
    return listed == [real], tf.config.list_logical_devices("GPU"), devices_of(call)


@pytest.mark.usefixtures("gpu_settings")
def test_nothing_changes_where_tensorflow_has_a_gpu(afresh):
    assert afresh(beside_a_gpu_of_tensorflows)[0] == (True, [], ["cpu"])


def choose(deterministic):
    if deterministic:
        tf.config.experimental.enable_op_determinism()
    fit(model_of(), 3)
    return listings()[1], wootz.report()["programs"]


@pytest.mark.usefixtures("gpu_settings")
def test_op_determinism_has_a_rule_choose(afresh):
    (name, programs), _ = afresh(choose, True, switches="hardware", device="auto")
    assert name == LOGICAL[0]
    assert [program["gpu_seconds"] for program in programs] == [None]
    assert "rule" in programs[0]["reason"]
