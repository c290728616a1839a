"""Half precision: its files, the layers that calibration keeps in float32, and overflow at run time."""

import importlib.util

import numpy as np
import pytest

import wootz
from wootz import _precision, layers, ops
from wootz._coreml import package

generator = np.random.default_rng(0)
X = generator.normal(size=(40, 64)).astype(np.float32)
LOUD = 3000 * X

unchecked = pytest.mark.filterwarnings("ignore:Nothing was checked")


def error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


def stack(*names):
    x = y = wootz.Graph(seed=1).input("x", (None, 64))
    for name in names:
        y = layers.dense(y, 64, name=name)
    return wootz.Model(x, y, "cpu")


def scale(model, weight, factor):
    model.set_weight(weight, model.get_weight(weight) * factor)


def amplifier():
    """On LOUD, the values between "up" and "down" are past 65,504."""
    model = stack("first", "up", "down", "last")
    scale(model, "up/kernel", 100)
    scale(model, "down/kernel", 1e-3)
    return model


def halved(model, path, samples=None, device="cpu"):
    return model.save(path, precision="float16", samples=samples), wootz.load(path, device)


def test_the_file_is_half_and_the_model_stays_as_it_was(tmp_path):
    x = wootz.Graph().input("x", (None, 64))
    table = generator.normal(size=(256, 256)).astype(np.float32)
    model = wootz.Model(x, ops.matmul(layers.dense(x, 256, "relu", name="wide"), table), "cpu")
    model.set_metadata("labels", "a,b")
    before, kernel = model.predict(X), model.get_weight("wide/kernel")
    model.save(tmp_path / "full.wootz")
    kept, half = halved(model, tmp_path / "half.wootz", X)

    assert kept == {}
    assert (tmp_path / "half.wootz").stat().st_size < 0.51 * (tmp_path / "full.wootz").stat().st_size
    assert np.array_equal(half.get_weight("wide/kernel"), kernel.astype(np.float16))
    assert 1e-5 < error(half.predict(X), before) < 1e-3
    assert half.get_metadata("labels") == "a,b"
    assert np.array_equal(model.predict(X), before) and _precision.float32_layers(model) is None

    half.save(tmp_path / "again.wootz")
    assert (tmp_path / "again.wootz").read_bytes() == (tmp_path / "half.wootz").read_bytes()
    half.save(tmp_path / "again.wootz", precision="float32")
    assert (tmp_path / "again.wootz").stat().st_size == (tmp_path / "full.wootz").stat().st_size


def test_without_samples_it_says_so_and_keeps_what_float16_cannot_hold(tmp_path):
    graph = wootz.Graph(seed=2)
    x, ids = graph.input("x", (None, 64)), graph.input("ids", (None,))
    y = layers.dense(layers.dense(x, 64, name="plain"), 64, name="huge")
    y = layers.layer_norm(layers.batch_norm(y, epsilon=0, name="norm"), epsilon=1e-12, name="steady")
    model = wootz.Model(
        [x, ids], y + layers.embedding(ops.cast(ids, np.int32), 5000, 64, name="table"), "cpu"
    )
    scale(model, "huge/kernel", 1e6)
    model.set_weight("norm/moving_variance", [1e-9] + [1] * 63)
    model.set_weight("plain/bias", [1e-9] + [1] * 63)

    with pytest.warns(UserWarning, match="Nothing was checked"):
        kept, half = halved(model, tmp_path / "half.wootz")
    assert list(kept) == ["huge", "norm", "steady", ""]
    assert "'huge/kernel'" in kept["huge"] and "1e-09" in kept["norm"] and "1e-12" in kept["steady"]
    assert "ids" in kept[""]
    assert _precision.float32_layers(half) == set(kept)
    for weight in ("huge/kernel", "norm/moving_variance"):
        assert np.array_equal(half.get_weight(weight), model.get_weight(weight))
    inputs = (X, np.arange(4900, 4940))
    assert error(half.predict(inputs), model.predict(inputs)) < 5e-3


def run_onnx(path, x):
    onnxruntime = pytest.importorskip("onnxruntime")
    return onnxruntime.InferenceSession(path).run(None, {"x": x})[0]


def test_layers_that_would_overflow_are_named_and_kept(tmp_path):
    model = amplifier()
    assert model.save(tmp_path / "half.wootz", precision="float16", samples=X) == {}
    # One loud row among many is enough.
    kept, half = halved(model, tmp_path / "half.wootz", np.concatenate([X, X, LOUD[:1]]))
    assert list(kept) == ["up", "down"]
    assert all("would overflow" in reason for reason in kept.values())
    assert np.array_equal(half.get_weight("up/kernel"), model.get_weight("up/kernel"))
    assert error(half.predict(LOUD), model.predict(LOUD)) < 1e-3
    assert "Kept in float32: up: it would overflow" in _precision.convert(model, "float16", LOUD).summary()[0]
    assert list(_precision.convert(half, "float16").kept) == ["up", "down"]
    assert "might overflow" in _precision.convert(model, "float16", 80 * X).kept["up"]


def test_an_onnx_export_keeps_those_layers(tmp_path):
    onnx = pytest.importorskip("onnx")
    model, path = amplifier(), tmp_path / "half.onnx"
    assert list(model.save(path, precision="float16", samples=LOUD)) == ["up", "down"]
    assert error(run_onnx(path, LOUD), model.predict(LOUD)) < 5e-3

    # onnxruntime widens much by itself, so the file's own types must show it.
    graph = onnx.shape_inference.infer_shapes(onnx.load(path)).graph
    types = {value.name: value.type.tensor_type.elem_type for value in (*graph.value_info, *graph.output)}
    half, full = onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT
    products = [node for node in graph.node if node.op_type in ("MatMul", "Gemm")]
    assert [types[node.output[0]] for node in products] == [half, full, full, half]


def test_a_core_ml_export_keeps_those_layers(tmp_path):
    if importlib.util.find_spec("coremltools") is None:
        pytest.skip("coremltools is not installed")
    model, path = amplifier(), tmp_path / "half.mlpackage"
    kept, half = halved(model, path, LOUD)
    assert list(kept) == ["up", "down"]
    assert error(half.predict(LOUD), model.predict(LOUD)) < 5e-3

    (block,) = package.Source(path).specification.mlProgram.functions["main"].block_specializations.values()
    products = [op for op in block.operations if op.type in ("matmul", "linear")]
    tensors = [op.outputs[0].type.tensorType for op in products]
    names = tensors[0].DESCRIPTOR.fields_by_name["dataType"].enum_type.values_by_number
    assert [names[each.dataType].name for each in tensors] == ["FLOAT16", "FLOAT32", "FLOAT32", "FLOAT16"]


def test_the_layers_that_drift_are_found_among_hundreds():
    """One adds a large offset, which swamps its values, and the next takes it off."""
    names = [f"layer_{number}" for number in range(200)]
    model = stack(*names)
    for name in names:
        model.set_weight(f"{name}/kernel", np.eye(64)[generator.permutation(64)])
    model.set_weight("layer_77/bias", np.full(64, 1000))
    model.set_weight("layer_78/bias", np.full(64, -1000))

    conversion = _precision.convert(model, "float16", X[:8])
    assert list(conversion.kept) == ["layer_77", "layer_78"]
    assert all("drifts" in reason for reason in conversion.kept.values())
    # All that is left is the rounding of the input, which numpy can do too.
    assert conversion.drift == pytest.approx(error(X[:8].astype(np.float16), X[:8]), rel=0.05)


def test_drift_that_is_spread_over_all_layers_is_brought_within_the_tolerance():
    """Each of them adds an offset that the next takes off, so the search runs out of splits."""
    names = [f"layer_{number}" for number in range(60)]
    model = stack(*names)
    for number, name in enumerate(names):
        model.set_weight(f"{name}/kernel", np.linalg.qr(generator.normal(size=(64, 64)))[0])
        offset = -np.full(64, 20) @ model.get_weight(f"{name}/kernel") if number % 2 else np.full(64, 20)
        model.set_weight(f"{name}/bias", offset)

    conversion = _precision.convert(model, "float16", X)
    assert 0 < len(conversion.kept) < len(names)
    assert error(conversion.model.predict(X), model.predict(X)) < conversion.drift <= 0.01


def test_a_few_near_ties_among_many_classes_keep_no_layer():
    x = wootz.Graph().input("x", (None, 64))
    model = wootz.Model(x, ops.argmax(layers.dense(x, 64, name="scores")), "cpu")
    model.set_weight("scores/kernel", np.eye(64))
    samples = generator.normal(size=(1024, 64))
    samples[0, :2] = 9, 9.001
    conversion = _precision.convert(model, "float16", samples)
    assert conversion.kept == {} and 0 < conversion.drift < 0.01
    samples[:, :2] = 9, 9.001
    assert "scores" in _precision.convert(model, "float16", samples).kept


def test_calibration_sees_into_loops_and_branches(tmp_path):
    onnx = pytest.importorskip("onnx")
    source = """
        <ir_version: 9, opset_import: ["": 18]>
        looping (float[1,64] x) => (float[1,64] y) {
            steps = Constant<value_int = 3>()
            yes = Constant<value = bool {1}>()
            y = Loop(steps, yes, x) <body = step (int64 i, bool going, float[1,64] h)
                    => (bool on, float[1,64] next) {
                on = Identity(going)
                large = If(yes) <
                    then_branch = taken () => (float[1,64] squared) { [square] squared = Mul(h, h) },
                    else_branch = other () => (float[1,64] same) { same = Identity(h) }>
                [root] root = Sqrt(large)
                [damp] next = Tanh(root)
            }>
        }"""
    onnx.save(onnx.parser.parse_model(source), tmp_path / "loop.onnx")
    model = wootz.load(tmp_path / "loop.onnx", "cpu")
    assert _precision.convert(model, "float16", X).kept == {}
    kept = {name.rpartition("/")[2] for name in _precision.convert(model, "float16", 300 * X).kept}
    assert {"square", "root"} <= kept and "damp" not in kept


@unchecked
def test_on_the_gpu_an_overflow_is_run_again_with_one_warning(tmp_path, capfd, monkeypatch):
    if wootz.gpu_name() is None:
        pytest.skip("there is no Vulkan device")
    monkeypatch.delenv("TF_CPP_MIN_LOG_LEVEL", raising=False)  # Importing coremltools sets it.
    kept, half = halved(amplifier(), tmp_path / "half.wootz", device="gpu")
    on_cpu = wootz.load(tmp_path / "half.wootz", "cpu")
    assert kept == {}
    assert 1e-5 < error(half.predict(X), on_cpu.predict(X)) < 2e-3
    assert capfd.readouterr().err == ""
    for _ in range(2):
        assert error(half.predict(LOUD), on_cpu.predict(LOUD)) < 1e-5
        assert half.device == "gpu"
    (warning,) = capfd.readouterr().err.splitlines()
    assert "the layer 'down'" in warning and "run again in float32" in warning

    for model in (half, on_cpu):
        scale(model, "last/kernel", 3)
    assert error(half.predict(X), on_cpu.predict(X)) < 1e-5


@unchecked
@pytest.mark.parametrize("change", ["set_weight", "train"])
def test_a_model_whose_weights_change_is_float32_again(tmp_path, change):
    _, half = halved(stack("only"), tmp_path / "half.wootz")
    assert _precision.float32_layers(half) == set()
    if change == "set_weight":
        half.set_weight("only/bias", np.full(64, 1e5 + 1))
    else:
        x = wootz.Graph().input("x", (None, 64))
        trainer = wootz.Model(x, y := half(x), "cpu")
        trainer.compile(x, y * y, wootz.Optimizer("sgd", 0.1))
        trainer.train(X)
    half.save(tmp_path / "changed.wootz")
    changed = wootz.load(tmp_path / "changed.wootz", "cpu")
    assert _precision.float32_layers(changed) is None
    assert np.array_equal(changed.predict(X), half.predict(X))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"precision": "int8"}, "'precision' is 'int8'"),
        ({"samples": X}, "only the precision 'float16'"),
        ({"precision": "float16", "optimizer": True}, "optimizer"),
        ({"precision": "float16", "samples": X[:0]}, "are empty"),
        ({"precision": "float16", "samples": X * np.nan}, "no finite number"),
        ({"precision": "float16", "samples": X[:, :5]}, r"must have \[\?,64\]"),
        ({"precision": "float16", "samples": {"y": X}}, r"the inputs are \['x'\]"),
    ],
)
def test_bad_arguments_are_named_and_nothing_is_written(tmp_path, arguments, message):
    with pytest.raises(ValueError, match=message):
        stack("only").save(tmp_path / "half.wootz", **arguments)
    assert list(tmp_path.iterdir()) == []
