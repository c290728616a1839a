"""ONNX files, beside onnxruntime: what the tests of single ops leave out, real models, and bad files."""

import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import wootz

FILES = Path(__file__).with_name("files")


def numbers(*shape):
    return np.random.default_rng(shape).uniform(-1, 1, shape).astype(np.float32)


def make(inputs, body, opset=19, functions="", **weights):
    """A model in ONNX's text syntax. Its outputs are the values whose names start with y."""
    outputs = ", ".join(sorted(set(re.findall(r"\by\w*", body))))
    header = f'<ir_version: 10, opset_import: ["": {opset}, "local": 1]>'
    model = onnx.parser.parse_model(f"{header} model ({inputs}) => ({outputs}) {{ {body} }} {functions}")
    for name, value in weights.items():
        array = numbers(*value) if isinstance(value, tuple) else np.asarray(value)
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


@pytest.fixture
def save(tmp_path):
    def write(model):
        path = tmp_path / "model.onnx"
        path.write_bytes(model.SerializeToString())
        return path

    return write


def assert_agrees(path, *calls, tolerance=1e-5):
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    model = wootz.load(path)
    assert [each.name for each in model.inputs] == [each.name for each in session.get_inputs()]
    assert [each.name for each in model.outputs] == [each.name for each in session.get_outputs()]
    for arrays in calls:
        feed = {each.name: array for each, array in zip(model.inputs, arrays, strict=True)}
        results = model.predict(feed)
        results = results if isinstance(results, list) else [results]
        for port, result, wanted in zip(model.outputs, results, session.run(None, feed), strict=True):
            assert result.shape == wanted.shape, port.name
            assert all(said in (None, size) for said, size in zip(port.shape, result.shape, strict=True))
            np.testing.assert_allclose(result, wanted, rtol=tolerance, atol=tolerance, err_msg=port.name)


# Each reads c, a convolution's result of 4 channels, which is held with its channels last.
ON_IMAGES = [
    "Add(c, x)",
    "Mul(per_channel, c)",
    "PRelu(c, per_channel)",
    "Concat<axis = 1>(x, c)",
    "Concat<axis = -1>(c, c)",
    "Flatten(c)",
    "Reshape(c, keep_batch)",
    "Transpose<perm = [0, 3, 1, 2]>(c)",
    "Unsqueeze(c, pair)",
    "Gather<axis = 2>(c, last)",
    "Gather<axis = 1>(c, pair)",
    "Slice(c, pair, far, pair, backward)",
    "Pad(c, pads)",
    'Pad<mode = "edge">(c, pads)',
    'Pad<mode = "reflect">(c, pads)',
    "ReduceMax<keepdims = 0>(c, pair)",
    "ArgMax<axis = 2, keepdims = 0>(c)",
    "Softmax<axis = 1>(c)",
    "Softmax(c)",
    "CumSum(c, last)",
    "LRN<size = 3, alpha = 0.5>(c)",
    "InstanceNormalization(c, b, b)",
    "BatchNormalization(c, b, b, b, variance)",
    "SpaceToDepth<blocksize = 1>(c)",
    'DepthToSpace<blocksize = 2, mode = "CRD">(c)',
    "GlobalMaxPool(c)",
    'Conv<auto_pad = "SAME_LOWER", strides = [2, 3]>(c, w)',
    'Conv<auto_pad = "SAME_UPPER", strides = [2, 3]>(c, w, b)',
    "Conv<group = 2, dilations = [2, 1], pads = [1, 0, 2, 1]>(c, grouped)",
    "ConvTranspose<group = 2, strides = [2, 3], pads = [1, 0, 0, 1], output_padding = [1, 2]>(c, grouped)",
    'ConvTranspose<auto_pad = "SAME_UPPER", strides = [2, 2]>(c, w, b)',
    "MaxPool<kernel_shape = [3, 2], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1>(c)",
    "MaxPool<kernel_shape = [2, 2], dilations = [2, 1], strides = [2, 2], ceil_mode = 1>(c)",
    'MaxPool<kernel_shape = [3, 3], strides = [2, 2], auto_pad = "SAME_LOWER">(c)',
    'AveragePool<kernel_shape = [3, 3], strides = [2, 2], auto_pad = "SAME_UPPER">(c)',
    'AveragePool<kernel_shape = [3, 3], strides = [2, 2], auto_pad = "SAME_UPPER", count_include_pad = 1>(c)',
    "AveragePool<kernel_shape = [3, 3], strides = [2, 2], pads = [1, 1, 1, 1], ceil_mode = 1,"
    " count_include_pad = 1>(c)",
    *(
        f'Resize<mode = "{mode}", coordinate_transformation_mode = "{coordinates}">(c, "", {target})'
        for mode in ["nearest", "linear", "cubic"]
        for coordinates in ["half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"]
        for target in ["twice", "uneven", '"", sizes']
    ),
    'Resize<coordinate_transformation_mode = "asymmetric", nearest_mode = "floor">(c, "", twice)',
]


def test_images_of_any_size(save):
    body = """c = Conv<pads = [1, 1, 1, 1]>(x, w, b)
              kept = Shape<end = 2>(c)
              sizes = Concat<axis = 0>(kept, pixels)"""
    model = make(
        "float[n, 4, h, w] x",
        body + "".join(f"\ny{number} = {node}" for number, node in enumerate(ON_IMAGES)),
        w=(4, 4, 3, 3),
        b=(4,),
        grouped=(4, 2, 2, 3),
        per_channel=(4, 1, 1),
        variance=np.float32([1, 2, 3, 4]),
        keep_batch=[0, -1, 2],
        last=-1,
        pair=[1, -1],
        far=[-99, 1],
        backward=[-1, -2],
        pads=[0, 0, 2, 0, 0, 0, 1, 3],
        pixels=[11, 4],
        twice=np.float32([1, 1, 2, 2]),
        uneven=np.float32([1, 1, 1.7, 0.6]),
    )
    assert_agrees(save(model), [numbers(2, 4, 6, 7)], [numbers(1, 4, 9, 8)], tolerance=1e-4)


def test_old_opsets_keep_their_meaning(save):
    body = """y1 = Softmax(x)
              y2 = Clip<min = -0.5>(x)
              y3 = Slice<starts = [1], ends = [1000], axes = [2]>(x)
              y4 = Pad<pads = [0, 0, 1, -1, 0, 0, 0, 2], value = 3.0>(x)
              y5 = Upsample<scales = [1.0, 1.0, 2.0, 3.0], mode = "linear">(x)
              y6, y7 = TopK<k = 2, axis = 1>(x)
              y8, y9 = Split<axis = 1, split = [1, 2]>(x)"""
    assert_agrees(save(make("float[n, 3, 4, 5] x", body, opset=7)), [numbers(2, 3, 4, 5)])


@pytest.mark.parametrize(
    ("op", "gates", "options"),
    [
        ("LSTM", 4, ""),
        ("LSTM", 4, ", clip = 0.3, input_forget = 1"),
        ("LSTM", 4, ', activations = ["HardSigmoid", "Tanh", "Tanh", "Sigmoid", "Relu", "Softsign"]'),
        ("GRU", 3, ""),
        ("GRU", 3, ", linear_before_reset = 1"),
        ("GRU", 3, ", linear_before_reset = 1, clip = 0.3"),
        (
            "GRU",
            3,
            ', activations = ["HardSigmoid", "Tanh", "Sigmoid", "Elu"], activation_alpha = [0.3, 0.5]',
        ),
        ("RNN", 1, ', activations = ["Relu", "Tanh"]'),
    ],
)
def test_recurrent_layers(save, op, gates, options):
    body = f'y, yh = {op}<hidden_size = 3, direction = "bidirectional"{options}>(x, w, r, b, lengths, h)'
    weights = {"w": (2, gates * 3, 2), "r": (2, gates * 3, 3), "b": (2, gates * 6)}
    model = make("float[t, n, 2] x, int32[n] lengths, float[2, n, 3] h", body, **weights)
    assert_agrees(save(model), [numbers(5, 3, 2), np.int32([5, 1, 3]), numbers(2, 3, 3)])


def test_loops_branches_and_functions(save):
    body = """
        size = Shape(x)
        steps = Gather(size, zero)
        y1, y2 = Loop(steps, "", start) <body = step (int64 i, bool on, float[3] h) => (
            bool on, float[3] next, float[3] next2
        ) {
            row = Gather(x, i)
            is_early = Less(i, two)
            term = If(is_early) <then_branch = a () => (float[3] p) { p = MatMul(row, w) },
                                 else_branch = b () => (float[3] q) { q = local.scaled<by = 3.0>(row) }>
            next = Add(h, term)
            next2 = Tanh(next)
        }>
        y3 = Loop("", always, steps) <body = halve (int64 i, bool on, int64 n) => (bool more, int64 half) {
            half = Div(n, two)
            more = Greater(half, two)
        }>
        y4, y5 = Scan(start, x) <num_scan_inputs = 1, scan_input_directions = [1], scan_output_axes = [1],
                                 body = add (float[3] s, float[3] r) => (float[3] t, float[3] u) {
            t = Add(s, r)
            u = local.scaled(t)
        }>"""
    function = """<domain: "local", opset_import: ["": 19]>
        scaled <by: float = 0.5> (a) => (b) { k = Constant<value_float: float = @by>() b = Mul(a, k) }"""
    constants = {"zero": 0, "two": 2, "always": True}
    model = make("float[t, 3] x", body, functions=function, start=(3,), w=(3, 3), **constants)
    assert_agrees(save(model), [numbers(1, 3)], [numbers(13, 3)])


def test_the_last_of_several_updates_wins(save):
    model = make("float[3, 2] x", "y = ScatterND(x, at, new)", at=[[2], [0], [-1]], new=(3, 2))
    assert_agrees(save(model), [numbers(3, 2) + 5])


def test_other_types_are_moved_and_cast(save):
    body = """turned = Transpose(x)
              floats = Cast<to = 1>(turned)
              scale = Cast<to = 1>(double)
              shift = Cast<to = 1>(half)
              y = Sum(floats, scale, shift)
              y2 = Cast<to = 3>(x)"""
    model = make("uint8[2, 2] x", body, double=[0.1, 0.2], half=np.float16([0.3, 1e-6]))
    assert_agrees(save(model), [np.uint8([[0, 127], [128, 255]])])


def test_initializers_are_weights_in_the_engines_layout(save):
    model = make("float[n, 2, 5, ?] x, float[4, 2, 1, 3] w", "y = Conv(x, w)", w=(4, 2, 1, 3))
    onnx.helper.set_model_props(model, {"labels": "cat,dog"})
    loaded = wootz.load(save(model))
    assert [(each.name, each.shape) for each in loaded.inputs] == [("x", (None, 2, 5, None))]
    assert loaded.outputs[0].shape == (None, 4, 5, None)
    np.testing.assert_array_equal(loaded.get_weight("w"), numbers(4, 2, 1, 3).transpose(2, 3, 1, 0))
    assert loaded.get_metadata("labels") == "cat,dog"


@pytest.mark.parametrize(
    ("name", "shapes"),
    [("pytorch.onnx", [(1, 1, 3), (3, 9, 3)]), ("torchscript.onnx", [(1, 2, 2, 2), (3, 2, 5, 4)])],
)
def test_pytorch_exports(name, shapes):
    assert_agrees(FILES / name, *([numbers(*shape)] for shape in shapes))


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("mnist_cntk.onnx", (1, 1, 28, 28)),
        ("cifar10_pytorch.onnx", (3, 3, 32, 32)),
        ("ultraface_rfb320.onnx", (1, 3, 240, 320)),
    ],
)
def test_published_models(name, shape, real_data):
    assert_agrees(real_data / "models" / name, [numbers(*shape)], tolerance=1e-4)


def test_all_that_is_lacking_is_listed(save):
    body = """a = Det(x)
              b = Resize<coordinate_transformation_mode = "tf_crop_and_resize">(a)
              c = Relu<novel = 1>(b)
              d = com.example.Custom(c)
              y1, y2 = MaxPool<kernel_shape = [1]>(x)
              y3 = NonZero(d)
              y4 = Add(bytes, bytes)"""
    with pytest.raises(RuntimeError) as caught:
        wootz.load(save(make("float[2, 2, 2] x, uint8[2] bytes, string[1] words", body)))
    for lack in [
        "Det",
        "Resize with the coordinate_transformation_mode 'tf_crop_and_resize'",
        "Relu with the attribute 'novel'",
        "com.example.Custom",
        "output 1 of MaxPool",
        "NonZero, whose result's shape depends on data",
        "Add on uint8",
        "inputs of string",
    ]:
        assert lack in str(caught.value)
    with pytest.raises(RuntimeError, match="opset 6 "):
        wootz.load(save(make("float[2] x", "y = Relu(x)", opset=6)))


def test_damage_is_named(save, tmp_path):
    def refusal(model):
        with pytest.raises(ValueError, match=r"model\.onnx") as caught:
            wootz.load(save(model))
        return str(caught.value)

    assert "'z' is read before anything makes it" in refusal(make("float[2] x", "y = Add(x, z)"))
    assert "lacks the attribute 'axis'" in refusal(make("float[2] x", "y = Concat(x, x)"))
    endless = '<domain: "local", opset_import: ["": 19]> f (a) => (b) { b = local.f(a) }'
    assert "nest more than 16" in refusal(make("float[2] x", "y = local.f(x)", functions=endless))
    model = make("float[2] x", "y = Add(x, w)", w=(2,))
    model.graph.initializer[0].dims[0] = 1 << 40
    assert "'w': it has 8 bytes of data" in refusal(model)

    path = tmp_path / "cut.onnx"
    for content, cause in [
        ((FILES / "pytorch.onnx").read_bytes()[:2000], "truncated"),
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ]:
        path.write_bytes(content)
        with pytest.raises(ValueError, match=cause):
            wootz.load(path)


def test_external_data_stays_in_the_folder(tmp_path):
    folder = tmp_path / "model"
    (folder / "data").mkdir(parents=True)
    for path in [folder / "data" / "w", tmp_path / "outside"]:
        path.write_bytes(np.float32([7, 1, 2]).tobytes())
    (folder / "link").symlink_to(tmp_path / "outside")
    (folder / "up").symlink_to(tmp_path)

    def load(location, offset=4, length=8):
        model = make("float[2] x", "y = Add(x, w)", w=(2,))
        (tensor,) = model.graph.initializer
        tensor.ClearField("raw_data")
        tensor.data_location = onnx.TensorProto.EXTERNAL
        for key, value in {"location": location, "offset": offset, "length": length}.items():
            tensor.external_data.add(key=key, value=str(value))
        (folder / "model.onnx").write_bytes(model.SerializeToString())
        return wootz.load(folder / "model.onnx")

    assert load("data/w").predict(np.float32([10, 10])).tolist() == [11, 12]
    for location in ["../outside", tmp_path / "outside", "link", "up/outside", "data", "", "data/w\0"]:
        with pytest.raises(ValueError, match="not a file inside the model's folder"):
            load(location)
    for offset, length, cause in [(8, 8, "truncated"), (-4, 8, "offset '-4'"), (0, 1 << 40, "length")]:
        with pytest.raises(ValueError, match=cause):
            load("data/w", offset, length)
    with pytest.raises(FileNotFoundError, match="'gone'"):
        load("gone")
