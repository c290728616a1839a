"""Models from Python: the ways to give data, training, files, asynchronous runs, and the GIL."""

import errno
import gc
import sys
import threading
import time
import tracemalloc
import weakref

import numpy as np
import pytest

import wootz
from wootz import _native, layers, losses, ops

generator = np.random.default_rng(0)
X = generator.normal(size=(16, 3)).astype(np.float32)
Y = X @ np.float32([[1], [-2], [3]]) + 1


def regression(optimizer=None, device="cpu"):
    graph = wootz.Graph(seed=3)
    x, y = graph.input("x", (None, 3)), graph.input("y", (None, 1))
    line = layers.dense(x, 1, name="line")
    model = wootz.Model(x, {"estimate": line}, device)
    model.compile([x, y], losses.squared_error(line, y), optimizer or wootz.Optimizer("sgd", 0.2))
    return model


def identity(dtype, shape=(None,)):
    x = wootz.Graph().input("x", shape, dtype)
    return wootz.Model(x, x, "cpu")


class OnlyDlpack:
    def __init__(self, array):
        self._array = array

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


@pytest.mark.parametrize("device", ["cpu", "gpu"])
def test_a_model_trains_and_resumes_from_its_file(device, tmp_path):
    if device == "gpu" and wootz.gpu_name() is None:
        pytest.skip("there is no Vulkan device")
    model = regression(wootz.Optimizer("sgd", 0.1, momentum=0.5), device)
    before = model.evaluate(X, Y)
    assert model.train(X, Y) == pytest.approx(before)
    model.set_metadata("unit", "€")
    model.save(tmp_path / "line.wootz", optimizer=True)

    resumed = wootz.load(tmp_path / "line.wootz", device=device)
    assert (resumed.steps, resumed.get_metadata("unit"), resumed.get_metadata("other")) == (1, "€", None)
    assert [resumed.train({"y": Y, "x": X}) for _ in range(60)] == [model.train([X, Y]) for _ in range(60)]
    assert resumed.device == device
    np.testing.assert_allclose(resumed.get_weight("line/kernel"), [[1], [-2], [3]], atol=1e-3)
    np.testing.assert_allclose(resumed.predict(X), Y, atol=1e-2)


def test_a_model_describes_itself_and_its_weights_are_set_frozen_and_shared():
    model = regression()
    assert model.inputs == [wootz.Info("x", np.dtype("float32"), (None, 3), False)]
    assert [info.name for info in model.loss_inputs] == ["x", "y"]
    assert repr(model) == "<wootz.Model (x: float32[None, 3]) -> (estimate: float32[None, 1])>"

    model.set_weight("line/bias", [5])
    model.freeze("line/bias")
    model.train(X, Y)
    assert model.get_weight("line/bias") == [5]
    assert {info.name: info.frozen for info in model.weights} == {"line/kernel": False, "line/bias": True}

    x = wootz.Graph().input("x", (None, 3))
    doubled = wootz.Model(x, 2 * model(x, name="inner"))
    model.train(X, Y)
    np.testing.assert_allclose(doubled.predict(X), 2 * model.predict(X), rtol=1e-5)
    assert "inner/line/bias" in [info.name for info in doubled.weights]


def test_the_optimizer_s_options_arrive():
    def steps(count, *arguments, **options):
        """How far each step moves a weight whose gradient is 4."""
        graph = wootz.Graph()
        weight = graph.weight("w", 0)
        model = wootz.Model([], weight, "cpu")
        model.compile([], 4 * weight, wootz.Optimizer(*arguments, **options))
        places = [model.train() / 4 for _ in range(count + 1)]
        return pytest.approx(-np.diff(places), abs=1e-4)

    assert steps(2, "sgd", 1, clip_value=3) == [3, 3]
    assert steps(2, "sgd", 1, clip_norm=2, momentum=0.5, nesterov=True) == [3, 3.5]
    assert steps(4, "sgd", 1, warmup_steps=2) == [0, 2, 4, 4]
    assert steps(3, "sgd", 1, schedule="staircase", decay_steps=2, decay_factor=0.25) == [4, 4, 1]
    assert steps(2, "adamw", 0.5, weight_decay=1) == [0.5, 0.25]
    assert steps(1, "rmsprop", 1, rho=0.75, epsilon=12) == [1]


def test_inputs_come_as_arguments_a_list_or_a_dictionary():
    graph = wootz.Graph()
    a, b = graph.input("a", (None, 2)), graph.input("b", ())
    pair, single = wootz.Model([a, b], [a + b, a * b]), wootz.Model(a, -a)
    for given in (([[1, 2]], 3), ([[[1, 2]], 3],), ({"b": 3, "a": [[1, 2]]},)):
        assert [result.tolist() for result in pair.predict(*given)] == [[[4, 5]], [[3, 6]]]
    row = np.float32([1, 2])
    for given in (row[None], [row[None]], (row[None],), [row], [[1, 2]], [[[1, 2]]], {"a": [row]}):
        assert single.predict(given).tolist() == [[-1, -2]]


def test_other_types_and_layouts_are_converted():
    floats = np.arange(6, dtype=np.float32)
    unaligned = np.frombuffer(b"\0" + floats.tobytes(), np.float32, offset=1)
    read_only = np.frombuffer(floats.tobytes(), np.float32)
    others = [floats.astype(dtype) for dtype in ("float64", "float16", ">f4", "uint8", "int64")]
    for given in (unaligned, read_only, floats.repeat(2)[::2], floats[::-1].copy()[::-1], range(6), *others):
        result = identity("float32").predict(given)
        assert (result.dtype, result.tolist()) == (np.float32, floats.tolist())
    assert identity("float32", (None, 2)).predict(X[:2].T).tolist() == X[:2].T.tolist()
    assert identity("float32").predict([np.inf, 1e-300]).tolist() == [np.inf, 0]
    assert identity("int32").predict([-(2**31), 2**31 - 1]).tolist() == [-(2**31), 2**31 - 1]
    assert identity("int32").predict([]).shape == (0,)
    assert identity("bool").predict([1, 0]).tolist() == [True, False]


@pytest.mark.parametrize(
    ("dtype", "given", "error", "words"),
    [
        ("int32", [1.0], TypeError, "'x' is float64, but must be int32"),
        ("int32", [2**31], ValueError, "'x' has 2147483648, which is outside the range of int32"),
        ("int64", np.uint64([2**63]), ValueError, "outside the range of int64"),
        ("bool", [2], ValueError, "outside the range of bool"),
        ("float32", [1e39], ValueError, "too large for float32"),
        ("float32", [1j], TypeError, "not complex128"),
        ("float32", None, TypeError, "not NoneType"),
        ("float32", [[1], [1, 2]], ValueError, "'x' is not a regular array"),
        ("float32", np.ones((2, 2)), ValueError, r"'x'.*\[2,2\]"),
        ("float32", np.ones([1] * 9), ValueError, "'x' has 9 axes"),
        ("float32", {"y": [1]}, ValueError, r"the inputs are \['x'\], but got \['y'\]"),
    ],
)
def test_data_that_would_lose_its_meaning_is_refused(dtype, given, error, words):
    with pytest.raises(error, match=words):
        identity(dtype).predict(given)


@pytest.mark.parametrize("wrap", [np.asarray, OnlyDlpack])
def test_an_input_is_read_in_place(wrap):
    """A change to the caller's array in the middle of the run shows in the result."""
    array = np.ones(1000, np.float32)
    change = wootz.register_op(f"change_{wrap.__name__}", lambda factor: array.fill(7) or factor)
    graph = wootz.Graph()
    x, factor = graph.input("x", (None,)), graph.input("factor", ())
    model = wootz.Model([x, factor], x * change(factor), "cpu")
    assert model.predict(wrap(array), 2).tolist() == [14] * 1000


def test_a_result_is_the_caller_s_own_and_numpy_made_no_copy():
    model, array = identity("float32"), np.ones(1 << 20, np.float32)
    tracemalloc.start()
    first, second = model.predict(array), model.predict(array)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < array.nbytes / 10
    assert not first.flags.owndata

    del model
    gc.collect()
    first += 1
    assert (first.min(), second.max(), array.max()) == (2, 1, 1)


def test_statuses_become_fitting_exceptions(tmp_path):
    model = regression()
    with pytest.raises(FileNotFoundError, match="absent") as caught:
        wootz.load(tmp_path / "absent\udcff.wootz")
    assert caught.value.errno == errno.ENOENT
    with pytest.raises(FileNotFoundError):
        model.save(tmp_path / "absent/line.wootz")
    with pytest.raises(ValueError, match="'path' must not contain NUL"):
        model.save(f"{tmp_path}/line\0.wootz")

    model.save(tmp_path / "line.wootz")
    with pytest.raises(ValueError, match="optimizer=True"):
        wootz.load(tmp_path / "line.wootz").train(X, Y)
    with pytest.raises(ValueError, match="'device' is 'tpu'"):
        wootz.load(tmp_path / "line.wootz", "tpu")
    (tmp_path / "cut.wootz").write_bytes((tmp_path / "line.wootz").read_bytes()[:-9])
    with pytest.raises(ValueError, match=r"cut\.wootz"):
        wootz.load(tmp_path / "cut.wootz")

    with pytest.raises(ValueError, match="nothing"):
        model.get_weight("nothing")
    with pytest.raises(ValueError, match=r"the inputs are \['x', 'y'\], but got 1"):
        model.train(X)
    with pytest.raises(TypeError, match="predict"):
        model(X)
    with pytest.raises(TypeError, match="'momentum' is 'high'"):
        regression(wootz.Optimizer("sgd", 0.1, momentum="high"))


def test_an_asynchronous_run_goes_on_beside_python_and_keeps_its_inputs():
    gate = threading.Event()
    held = wootz.register_op("held", lambda x: gate.wait(600) and x)
    graph = wootz.Graph()
    x, ids = graph.input("x", (None,)), graph.input("ids", (None,), "int64")
    model = wootz.Model([x, ids], ops.gather(held(x), ids), "cpu")

    array = np.float32([5, 6])
    alive = weakref.ref(array)
    future = model.predict_async(array, [1])
    del array
    assert not future.done()
    assert alive() is not None
    gate.set()
    assert future.result() == future.result() == [6]
    assert future.done()
    del future
    assert alive() is None

    model.predict_async([5, 6], [0])  # Dropped while it needs the GIL.
    failing = model.predict_async([5, 6], [2])
    for _ in range(2):
        with pytest.raises(ValueError, match="2"):
            failing.result()


def lets_another_thread_run(work, seconds):
    """Python takes the GIL from no thread meanwhile, so the other runs only if `work` gives it up."""
    start, ran = threading.Lock(), []
    start.acquire()
    other = threading.Thread(target=lambda: ran.append(start.acquire()))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        other.start()
        start.release()
        end = time.monotonic() + seconds
        while not ran and time.monotonic() < end:
            work()
        return bool(ran)
    finally:
        sys.setswitchinterval(interval)
        other.join()


def test_the_gil_is_released(tmp_path):
    model, path, square = regression(), tmp_path / "line.wootz", np.eye(30)
    layer = wootz.recurrent.Layer("simple_rnn", X[:3], X[:3], device="cpu")
    linalg = wootz.linalg
    calls = {
        "predict": lambda: model.predict(X),
        "train": lambda: model.train(X, Y),
        "evaluate": lambda: model.evaluate(X, Y),
        "save": lambda: model.save(path),
        "load": lambda: _native.Model.load(bytes(path), _native.Device.cpu),  # Alone, of what `load` calls.
        "forward": lambda: layer.forward(X[None]),
        "matmul": lambda: linalg.matmul(square, square),
        "solve": lambda: linalg.solve(square, square),
        "lstsq": lambda: linalg.lstsq(square, square),
        "cholesky": lambda: linalg.cholesky(square),
    }
    assert not lets_another_thread_run(lambda: X.shape, seconds=0.05)
    assert [name for name, call in calls.items() if not lets_another_thread_run(call, seconds=30)] == []


def test_threads_that_build_one_graph_take_turns():
    x, sums = wootz.Graph().input("x", (None,)), []
    threads = [threading.Thread(target=lambda: sums.append(sum([x] * 100))) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert wootz.Model(x, sum(sums), "cpu").predict([1]) == [400]
