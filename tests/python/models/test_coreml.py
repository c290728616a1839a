"""Core ML models in and out.

Apple's runtime is not at hand, and a round trip would forgive a mistake that both directions make. So reading
is held to numpy, to onnxruntime and to coremltools' own arithmetic on constants, and writing to reading.
"""

import gzip
import json
import shutil
import subprocess
import sys

import numpy as np
import pytest

import wootz
from wootz import layers, ops

ct = pytest.importorskip("coremltools")
onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

from coremltools.converters.mil import Builder as mb  # noqa: E402, N813
from coremltools.converters.mil.mil import get_new_symbol, types  # noqa: E402
from coremltools.models import datatypes  # noqa: E402
from coremltools.models.neural_network import NeuralNetworkBuilder, quantization_utils  # noqa: E402

from wootz._coreml.write import process, rules  # noqa: E402
from wootz._coreml.write.model import from_onnx  # noqa: E402
from wootz._model import as_list  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore")

generator = np.random.default_rng(0)


def normal(*shape):
    return generator.standard_normal(shape).astype(np.float32)


def close(found, wanted, tolerance=2e-5, name=""):
    assert np.shape(found) == np.shape(wanted), name
    np.testing.assert_allclose(found, wanted, rtol=tolerance, atol=tolerance, err_msg=name)


def answers(model, *inputs):
    return as_list(model.predict(*inputs))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def by_onnxruntime(kind, *inputs, count=1, **attributes):
    given = {f"x{at}": each for at, each in enumerate(inputs) if each is not None}
    names = [f"x{at}" if each is not None else "" for at, each in enumerate(inputs)]
    node = onnx.helper.make_node(kind, names, [f"y{at}" for at in range(count)], **attributes)
    tensors = [onnx.numpy_helper.from_array(each, name) for name, each in given.items()]
    outputs = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output]
    graph = onnx.helper.make_graph([node], "one", [], outputs, tensors)
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 19)], ir_version=9)
    results = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {})
    return results[0] if count == 1 else results


def convert(function, arrays, path, target=ct.target.iOS16, **options):
    """Saves a program, which for an .mlmodel coremltools lowers to a neural network."""
    target = ct.target.iOS14 if path.suffix == ".mlmodel" else target
    specs = [each if not isinstance(each, np.ndarray) else mb.TensorSpec(each.shape) for each in arrays]
    program = mb.program(specs, opset_version=None if path.suffix == ".mlmodel" else target)(function)
    if path.suffix != ".mlmodel":
        options.setdefault("compute_precision", ct.precision.FLOAT32)
    options.setdefault("pass_pipeline", ct.PassPipeline.EMPTY)
    ct.convert(program, minimum_deployment_target=target, skip_model_load=True, **options).save(str(path))
    return path


def network(inputs, outputs, **options):
    def describe(shapes):
        return [(name, shape and datatypes.Array(*shape)) for name, shape in shapes.items()]

    return NeuralNetworkBuilder(describe(inputs), describe(outputs), **options)


def load_network(builder, folder):
    (folder / "net.mlmodel").write_bytes(builder.spec.SerializeToString())
    return wootz.load(folder / "net.mlmodel", "cpu")


def ops_of(path):
    def within(block):
        for op in block.operations:
            yield op.type
            for inner in op.blocks:
                yield from within(inner)

    spec = ct.utils.load_spec(str(path))
    return [
        kind
        for each in spec.mlProgram.functions["main"].block_specializations.values()
        for kind in within(each)
    ]


# ---- Reading

X = normal(2, 4, 3, 5)
W, V = normal(6, 5), normal(4)

# Those that coremltools can compute on constants.
FOLDABLE = {
    "arithmetic": lambda x: mb.real_div(x=mb.sub(x=mb.mul(x=x, y=x), y=W[0]), y=mb.exp(x=x)),
    "argmax": lambda x: mb.reduce_argmax(x=x, axis=1),
    "argsort": lambda x: mb.argsort(x=x, axis=1),
    "band": lambda x: mb.band_part(x=x, lower=1, upper=0),
    "clamped_relu": lambda x: mb.clamped_relu(x=x, alpha=0.1, beta=0.5),
    "compare": lambda x: mb.select(cond=mb.greater(x=x, y=0.2), a=x, b=mb.square(x=x)),
    "cumsum": lambda x: mb.cumsum(x=x, axis=2, reverse=True),
    "einsum": lambda x: mb.einsum(values=(x, X.transpose(0, 3, 2, 1).copy()), equation="nchw,nwhu->nchu"),
    "elu": lambda x: mb.elu(x=x, alpha=0.7),
    "flatten": lambda x: mb.flatten2d(x=x, axis=2),
    "floor_div": lambda x: mb.floor_div(x=x, y=-0.7),
    "gather": lambda x: mb.gather(x=x, indices=np.int32([[3, -1], [0, 1]]), axis=3),
    "gather_along": lambda x: mb.gather_along_axis(x=x, indices=np.argsort(X, 1).astype(np.int32), axis=1),
    "gelu": lambda x: mb.gelu(x=x),
    "gelu_tanh": lambda x: mb.gelu(x=x, mode="TANH_APPROXIMATION"),
    "inverse": lambda x: mb.inverse(x=mb.abs(x=x), epsilon=0.5),
    "l2_norm": lambda x: mb.l2_norm(x=x, epsilon=0.5),
    "layer_norm": lambda x: mb.layer_norm(x=x, axes=[-1], gamma=W[0], beta=W[1]),
    "layer_norm_inner": lambda x: mb.layer_norm(x=x, axes=[1], gamma=V, beta=V),
    "linear": lambda x: mb.linear(x=mb.reshape(x=x, shape=[8, -1, 5]), weight=W, bias=W[:, 0]),
    "log_sum_exp": lambda x: mb.reduce_log_sum_exp(x=x, axes=[1, 3]),
    "matmul": lambda x: mb.matmul(x=x, y=mb.tanh(x=x), transpose_x=True),
    "mod": lambda x: mb.mod(x=x, y=0.7),
    "mod_whole": lambda x: mb.mod(x=mb.cast(x=mb.mul(x=x, y=5.0), dtype="int32"), y=3),
    "pad": lambda x: mb.pad(x=x, pad=[1, 0, 2, 3], constant_val=1.5),
    "pad_reflect": lambda x: mb.pad(x=x, pad=[1, 0, 2, 3], mode="reflect"),
    "prelu": lambda x: mb.prelu(x=x, alpha=V),
    "reduce": lambda x: mb.reduce_l2_norm(x=mb.reduce_mean(x=x, axes=[2], keep_dims=True), axes=[0]),
    "reverse": lambda x: mb.reverse(x=x, axes=[1, 3]),
    "rsqrt": lambda x: mb.rsqrt(x=mb.abs(x=x), epsilon=0.5),
    "scaled_tanh": lambda x: mb.scaled_tanh(x=x, alpha=2.0, beta=0.3),
    "sigmoid_hard": lambda x: mb.sigmoid_hard(x=x, alpha=0.4, beta=0.3),
    "slice": lambda x: mb.slice_by_index(
        x=x,
        begin=[0, -1, 1, 3],
        end=[0, 0, 0, 0],
        stride=[1, 1, 1, -2],
        end_mask=[True, False, True, False],
        squeeze_mask=[False, True, False, False],
    ),
    "slice_by_size": lambda x: mb.slice_by_size(x=x, begin=[1, 1, 0, 2], size=[1, -1, 2, 2]),
    "softmax": lambda x: mb.softmax(x=x, axis=1),
    "softplus": lambda x: mb.softplus_parametric(x=x, alpha=V, beta=V[::-1].copy()),
    "split": lambda x: mb.split(x=x, split_sizes=[1, 3], axis=1)[1],
    "stack": lambda x: mb.stack(values=[x, mb.sigmoid(x=x)], axis=2),
    "threshold": lambda x: mb.threshold(x=x, alpha=0.3),
    "tile": lambda x: mb.tile(x=mb.transpose(x=x, perm=[2, 0, 3, 1]), reps=[1, 2, 1, 3]),
    "topk": lambda x: mb.topk(x=x, k=2, axis=1, ascending=True)[1],
}


@pytest.mark.parametrize("suffix", [".mlpackage", ".mlmodel"])
def test_ops_give_what_coremltools_computes_on_constants(tmp_path, suffix):
    folded = mb.program([mb.TensorSpec((1,))])(
        lambda x: [make(mb.const(val=X.copy())) for make in FOLDABLE.values()]
    )
    path = convert(lambda x: [make(x) for make in FOLDABLE.values()], [X], tmp_path / f"ops{suffix}")
    pairs = zip(answers(wootz.load(path, "cpu"), X), folded.functions["main"].outputs, strict=True)
    for name, (found, wanted) in zip(FOLDABLE, pairs, strict=True):
        close(found, wanted.val, name=name)


@pytest.mark.parametrize("suffix", [".mlpackage", ".mlmodel"])
def test_windows_give_what_onnxruntime_does(tmp_path, suffix):
    x, kernel, bias = normal(2, 4, 8, 7), normal(6, 2, 3, 2), normal(6)
    back = normal(4, 3, 3, 3)

    def resized(height, width, **attributes):
        return by_onnxruntime("Resize", x, None, None, np.int64([2, 4, height, width]), **attributes)

    cases = [
        (
            lambda x: mb.conv(x=x, weight=kernel, bias=bias, groups=2, strides=[2, 2], pad_type="same"),
            by_onnxruntime("Conv", x, kernel, bias, group=2, strides=[2, 2], auto_pad="SAME_UPPER"),
        ),
        (
            lambda x: mb.conv(
                x=x, weight=kernel, groups=2, dilations=[2, 1], pad_type="custom", pad=[1, 2, 0, 3]
            ),
            by_onnxruntime("Conv", x, kernel, group=2, dilations=[2, 1], pads=[1, 0, 2, 3]),
        ),
        (
            lambda x: mb.conv_transpose(x=x, weight=back, strides=[2, 2], pad_type="same"),
            by_onnxruntime("ConvTranspose", x, back, strides=[2, 2])[..., :-1, :-1],
        ),
        (
            lambda x: mb.conv_transpose(
                x=x, weight=back, bias=bias, groups=2, pad_type="custom", pad=[1, 0, 2, 1]
            ),
            by_onnxruntime("ConvTranspose", x, back, bias, group=2, pads=[1, 2, 0, 1]),
        ),
        (
            lambda x: mb.max_pool(x=x, kernel_sizes=[3, 2], strides=[2, 2], pad_type="valid", ceil_mode=True),
            by_onnxruntime("MaxPool", x, kernel_shape=[3, 2], strides=[2, 2], ceil_mode=1),
        ),
        (
            lambda x: mb.avg_pool(
                x=x, kernel_sizes=[3, 3], pad_type="same", exclude_padding_from_average=True
            ),
            by_onnxruntime("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4),
        ),
        (
            lambda x: mb.avg_pool(x=x, kernel_sizes=[3, 3], pad_type="custom", pad=[1] * 4),
            by_onnxruntime("AveragePool", x, kernel_shape=[3, 3], pads=[1] * 4, count_include_pad=1),
        ),
        (
            lambda x: mb.batch_norm(x=x, mean=V, variance=V**2, gamma=-V, epsilon=0.1),
            by_onnxruntime("BatchNormalization", x, -V, 0 * V, V, V**2, epsilon=0.1),
        ),
        (
            lambda x: mb.instance_norm(x=x, gamma=V, beta=-V),
            by_onnxruntime("InstanceNormalization", x, V, -V),
        ),
        (
            lambda x: mb.local_response_norm(x=x, size=3, alpha=0.5, k=2.0),
            by_onnxruntime("LRN", x, size=3, alpha=0.5, bias=2.0),
        ),
        (
            lambda x: mb.upsample_nearest_neighbor(x=x, scale_factor_height=2, scale_factor_width=3),
            x.repeat(2, 2).repeat(3, 3),
        ),
        (
            lambda x: mb.upsample_bilinear(
                x=x, scale_factor_height=2, scale_factor_width=3, align_corners=False
            ),
            resized(16, 21, mode="linear"),
        ),
        (
            lambda x: mb.resize_bilinear(x=x, target_size_height=5, target_size_width=9),
            resized(5, 9, mode="linear", coordinate_transformation_mode="asymmetric"),
        ),
        (
            lambda x: mb.pixel_shuffle(x=x, upscale_factor=2),
            by_onnxruntime("DepthToSpace", x, blocksize=2, mode="CRD"),
        ),
        (
            lambda x: mb.concat(values=[x, mb.abs(x=x)], axis=1, interleave=True),
            np.stack([x, np.abs(x)], 2).reshape(2, 8, 8, 7),
        ),
        (
            lambda x: mb.l2_pool(x=x, kernel_sizes=[2, 2], pad_type="valid"),
            by_onnxruntime("LpPool", x, kernel_shape=[2, 2], p=2),
        ),
        (lambda x: mb.gather_nd(x=x, indices=np.int32([[1, 2], [0, 3]])), x[[1, 0], [2, 3]]),
        (
            lambda x: mb.scatter(
                data=x, indices=np.int32([2, 0]), updates=np.ones((2, 2, 8, 7), "f"), axis=1, mode="sub"
            ),
            x - np.float32([1, 0, 1, 0])[:, None, None],
        ),
        (lambda x: mb.crop(x=x, crop_height=[1, 0], crop_width=[2, 1]), x[..., 1:, 2:-1]),
    ]
    model = wootz.load(convert(lambda x: [make(x) for make, _ in cases], [x], tmp_path / f"a{suffix}"), "cpu")
    for number, (found, (_, wanted)) in enumerate(zip(answers(model, x), cases, strict=True)):
        close(found, wanted, name=f"case {number}")


def lstm(x, weights, h, c, limit=np.inf, gate=sigmoid):
    """The gates are in the order of Core ML's documentation."""
    outputs = []
    for step in x:
        i, f, o, z = np.split(step @ weights[0].T + h @ weights[1].T + weights[2], 4, axis=1)
        c = np.clip(gate(f) * c + gate(i) * np.tanh(z), -limit, limit)
        h = gate(o) * np.tanh(c)
        outputs.append(h)
    return np.stack(outputs), c


def gru(x, weights, h):
    outputs = []
    (wr, wo, wz), (ur, uo, uz), (br, bo, bz) = (np.split(each, 3) for each in weights)
    for step in x:
        r, z = sigmoid(step @ wr.T + h @ ur.T + br), sigmoid(step @ wz.T + h @ uz.T + bz)
        h = (1 - z) * np.tanh(step @ wo.T + (r * h) @ uo.T + bo) + z * h
        outputs.append(h)
    return np.stack(outputs)


def cell_weights(gates):
    return normal(gates * 4, 3), normal(gates * 4, 4), normal(gates * 4)


@pytest.mark.parametrize("suffix", [".mlpackage", ".mlmodel"])
def test_recurrent_ops_follow_their_equations(tmp_path, suffix):
    x, h, c = normal(5, 2, 3), normal(2, 8), normal(2, 8)
    forward, backward, gated = cell_weights(4), cell_weights(4), cell_weights(3)

    def named(weights, ending=""):
        return dict(zip((name + ending for name in ("weight_ih", "weight_hh", "bias")), weights, strict=True))

    def function(x):
        both = named(forward) | named(backward, "_back")
        two = mb.lstm(x=x, initial_h=h, initial_c=c, direction="bidirectional", output_sequence=True, **both)
        clipped = mb.lstm(
            x=mb.identity(x=x), initial_h=h[:, :4], initial_c=c[:, :4], clip=0.4, **named(forward)
        )
        reverse = mb.gru(
            x=mb.identity(x=x), initial_h=h[:, :4], direction="reverse", output_sequence=True, **named(gated)
        )
        return two[0], two[2], clipped[0], reverse[0]

    found = answers(wootz.load(convert(function, [x], tmp_path / f"a{suffix}"), "cpu"), x)
    ahead, behind = lstm(x, forward, h[:, :4], c[:, :4]), lstm(x[::-1], backward, h[:, 4:], c[:, 4:])
    close(found[0], np.concatenate([ahead[0], behind[0][::-1]], 2))
    close(found[1], np.concatenate([ahead[1], behind[1]], 1))
    close(found[2], lstm(x, forward, h[:, :4], c[:, :4], 0.4)[0][-1:])
    close(found[3], gru(x[::-1], gated, h[:, :4]))


def test_loops_branches_and_lists_run_on_open_sizes(tmp_path):
    def function(x):
        steps = mb.slice_by_index(x=mb.shape(x=x), begin=[0], end=[1], squeeze_mask=[True])

        def step(at, total, items):
            total = mb.add(x=total, y=mb.gather(x=x, indices=at))
            return mb.add(x=at, y=1), total, mb.list_write(ls=items, index=at, value=total)

        first = 0, np.zeros(3, np.float32), mb.make_list(init_length=steps, elem_shape=(3,))
        _, total, items = mb.while_loop(
            _cond=lambda at, *_: mb.less(x=at, y=steps), _body=step, loop_vars=first
        )
        is_positive = mb.greater(x=mb.reduce_sum(x=total), y=0.0)
        chosen = mb.cond(pred=is_positive, _true_fn=lambda: mb.abs(x=x), _false_fn=lambda: mb.square(x=x))
        return mb.list_gather(ls=items, indices=mb.range_1d(start=0, end=steps, step=1)), chosen

    model = wootz.load(
        convert(function, [mb.TensorSpec((get_new_symbol(), 3))], tmp_path / "a.mlpackage"), "cpu"
    )
    for x in (normal(4, 3) + 2, normal(7, 3) - 2):
        sums, chosen = model.predict(x)
        close(sums, x.cumsum(0))
        close(chosen, np.abs(x) if x.sum() > 0 else x**2)


def test_compressed_weights_are_those_that_coremltools_restores(tmp_path):
    codes, scales = generator.integers(-8, 8, (6, 4)).astype(np.int8), normal(6, 2)
    mask = (codes > 0).astype(types.np_uint1_dtype)
    table = normal(2, 1, 8, 2).astype(np.float16)
    packed = generator.integers(0, 256, 18).astype(np.uint8)
    kinds = {
        ct.target.iOS16: lambda: [
            mb.constexpr_affine_dequantize(quantized_data=codes, zero_point=codes[0], scale=V, axis=1),
            mb.constexpr_lut_to_dense(indices=packed, lut=normal(64), shape=np.uint32([6, 4])),
            mb.constexpr_sparse_to_dense(
                nonzero_data=V, mask=np.uint8([0b1001, 0b110]), shape=np.uint32([3, 4])
            ),
            mb.constexpr_cast(source_val=W.astype(np.float16), output_dtype="fp32"),
        ],
        ct.target.iOS18: lambda: [
            mb.constexpr_blockwise_shift_scale(
                data=codes.astype(types.np_int4_dtype), scale=scales, offset=-scales
            ),
            mb.constexpr_lut_to_dense(
                indices=(codes % 8).astype(types.np_uint3_dtype), lut=table, vector_axis=1
            ),
            mb.constexpr_sparse_to_dense(nonzero_data=normal(int(mask.sum())), mask=mask),
        ],
    }

    def check(target, make):
        wanted, one = [], np.ones(1, np.float32)

        def function(x):
            weights = make()
            wanted.extend(each.op.materialized_val_inference() for each in weights)
            return [mb.mul(x=x, y=mb.cast(x=each, dtype="fp32")) for each in weights]

        model = wootz.load(convert(function, [one], tmp_path / f"{target.name}.mlpackage", target), "cpu")
        for found, weights in zip(answers(model, one), wanted, strict=True):
            close(found, weights)

    for target, make in kinds.items():
        check(target, make)


@pytest.mark.parametrize(
    ("bits", "mode"),
    [
        (16, "_linear_quantization"),
        (8, "_linear_quantization_symmetric"),
        (5, "_linear_quantization"),
        (3, "_lookup_table_quantization_linear"),
    ],
)
def test_a_networks_quantised_weights_are_those_that_coremltools_restores(tmp_path, bits, mode):
    builder, x = network({"x": (5,)}, {"y": (6,)}), normal(3, 5)
    builder.add_inner_product("dense", W, W[:, 0], 5, 6, True, "x", "y")
    everything = quantization_utils.QuantizedLayerSelector()
    quantization_utils._quantize_spec_weights(builder.spec, bits, mode, selector=everything)
    found = load_network(builder, tmp_path).predict(x)

    stored = builder.nn_spec.layers[0].innerProduct
    assert not stored.weights.floatValue
    weights, bias = (each.astype(np.float16) for each in (W, W[:, 0]))
    if bits < 16:
        quantization_utils._dequantize_wp(stored.weights, (6, 5))
        quantization_utils._dequantize_wp(stored.bias, (6,))
        weights, bias = np.reshape(stored.weights.floatValue, (6, 5)), np.array(stored.bias.floatValue)
    close(found, x @ weights.T + bias)


def test_a_legacy_classifier_takes_a_batch_of_rgb_pixels(tmp_path):
    builder = network({"photo": (3, 2, 4)}, {"scores": (3,)}, mode="classifier")
    biases = {"red_bias": 0.1, "green_bias": 0.2, "blue_bias": -0.3}
    builder.set_pre_processing_parameters(["photo"], is_bgr=True, image_scale=1 / 255, **biases)
    weights, extra = normal(3, 32), normal(1, 2, 4)
    builder.add_load_constant("extra", "extra", extra, extra.shape)
    builder.add_elementwise("join", ["photo", "extra"], "joined", "CONCAT")
    builder.add_flatten("flat", 1, "joined", "flat")
    builder.add_inner_product("dense", weights, None, 32, 3, False, "flat", "logits")
    builder.add_softmax("softmax", "logits", "scores")
    builder.set_class_labels(["cat", "dog", "émeu"])
    builder.spec.description.metadata.author = "Ada"
    model = load_network(builder, tmp_path)

    assert [(each.name, each.shape) for each in model.inputs] == [("photo", (None, 2, 4, 3))]
    assert json.loads(model.get_metadata("labels")) == ["cat", "dog", "émeu"]
    assert model.get_metadata("author") == "Ada"
    pixels = generator.integers(0, 256, (5, 2, 4, 3), np.uint8)
    planes = (pixels / 255 + [0.1, 0.2, -0.3])[..., ::-1]
    flat = np.concatenate([planes, np.broadcast_to(extra[..., None], (5, 2, 4, 1))], 3).reshape(5, -1)
    odds = np.exp(flat @ weights.T)
    close(model.predict(pixels), odds / odds.sum(1, keepdims=True))


def test_a_legacy_recurrent_network_takes_batches_of_sequences(tmp_path):
    builder, table, weights = network({"ids": (1,)}, {"y": (4,)}), normal(3, 9), cell_weights(4)
    builder.add_embedding("embed", table, None, 9, 3, False, "ids", "vectors")
    inputs, states, bias = (np.split(each, 4) for each in weights)
    names = ["vectors", "h_in", "c_in"], ["y", "h_out", "c_out"]
    builder.add_unilstm("lstm", states, inputs, bias, 4, 3, *names, "SIGMOID_HARD", output_all=True)
    builder.add_optionals([("h_in", 4), ("c_in", 4)], [("h_out", 4), ("c_out", 4)])
    model = load_network(builder, tmp_path)

    assert [each.shape for each in model.inputs] == [(None, None, 1)]
    ids = generator.integers(0, 9, (2, 6))
    outputs, _, memory = model.predict(ids[..., None])
    wanted = lstm(table.T[ids.T], weights, np.zeros((2, 4)), 0, gate=lambda x: np.clip(0.2 * x + 0.5, 0, 1))
    close(outputs, wanted[0].transpose(1, 0, 2))
    close(memory, wanted[1])


def test_a_program_for_one_image_takes_a_batch_unless_it_mixes_samples(tmp_path):
    kernel, x = normal(5, 3, 2, 2), generator.uniform(0, 255, (4, 2, 2, 3)).astype(np.float32)

    def classify(image):
        return mb.softmax(x=mb.reshape(x=mb.conv(x=image, weight=kernel), shape=[1, 5]))

    image = ct.ImageType("image", (1, 3, 2, 2), scale=1 / 255, bias=[0, 0, -1], color_layout="BGR")
    options = {
        "classifier_config": ct.ClassifierConfig([5, 6, 7, 8, 9]),
        "pass_pipeline": ct.PassPipeline.DEFAULT,
    }
    options |= {"inputs": [image], "compute_precision": ct.precision.FLOAT16}
    model = wootz.load(convert(classify, [normal(1, 3, 2, 2)], tmp_path / "a.mlpackage", **options), "cpu")
    odds = np.exp(np.einsum("nhwc,ochw->no", x[..., ::-1] / 255 + [0, 0, -1], kernel))
    close(model.predict(x), odds / odds.sum(1, keepdims=True), 5e-3)
    assert model.get_metadata("labels") == "[5, 6, 7, 8, 9]"

    mixing = convert(lambda x: mb.softmax(x=x, axis=0), [normal(1, 3)], tmp_path / "b.mlpackage")
    assert wootz.load(mixing, "cpu").inputs[0].shape == (1, 3)


def test_a_pipeline_of_networks_is_chained_and_other_models_are_refused(tmp_path):
    first, second = network({"x": (5,)}, {"y": (6,)}), network({"y": (6,)}, {"z": (6,)})
    first.add_inner_product("dense", W, None, 5, 6, False, "x", "y")
    second.add_activation("tanh", "TANH", "y", "z")
    pipeline = ct.models.pipeline.Pipeline([("x", datatypes.Array(5))], [("z", datatypes.Array(6))])
    pipeline.add_model(first.spec)
    pipeline.add_model(second.spec)
    x = normal(2, 5)
    close(load_network(pipeline, tmp_path).predict(x), np.tanh(x @ W.T))

    pipeline.spec.pipeline.models.add().treeEnsembleRegressor.SetInParent()
    pipeline.spec.pipeline.models.add().nonMaximumSuppression.SetInParent()
    with pytest.raises(RuntimeError, match=r"nonMaximumSuppression \('stage 4'\).*treeEnsembleRegressor"):
        load_network(pipeline, tmp_path)


def test_all_that_is_lacking_is_listed(tmp_path):
    builder = network({"x": (1, 4, 4)}, {"c": None})
    builder.add_resize_bilinear("grid", "x", "a", 2, 2, "ROI_ALIGN_MODE")
    builder.add_custom("mine", ["a"], ["b"], ct.proto.NeuralNetwork_pb2.CustomLayerParams(className="Swish"))
    builder.add_random_normal_like("noise", "b", "c")
    with pytest.raises(RuntimeError) as refusal:
        load_network(builder, tmp_path)
    assert str(refusal.value).endswith(
        "net.mlmodel' has what Wootz cannot run: randomNormalLike ('noise'); "
        "resizeBilinear with ROI_ALIGN_MODE ('grid'); the custom layer Swish ('mine')"
    )

    def function(x):
        noisy = mb.add(x=x, y=mb.random_normal(shape=[5], name="noise"))
        return mb.resize_bilinear(x=noisy, sampling_mode="OFFSET_CORNERS", name="grid"), mb.non_zero(x=x)

    with pytest.raises(RuntimeError, match=r"non_zero .*; random_normal \('noise'\); resize_bilinear with"):
        wootz.load(convert(function, [X], tmp_path / "a.mlpackage"))


def test_a_damaged_package_names_the_cause(tmp_path):
    good = convert(lambda x: mb.linear(x=x, weight=W), [normal(2, 5)], tmp_path / "good.mlpackage")
    spec, weights = "Data/com.apple.CoreML/model.mlmodel", "Data/com.apple.CoreML/weights/weight.bin"

    def edit(name, change):
        return lambda package: (package / name).write_bytes(change((package / name).read_bytes()))

    def link_out(package):
        (package / weights).unlink()
        (package / weights).symlink_to(good / weights)

    damages = {
        "manifest 'Manifest.json' is missing": lambda package: (package / "Manifest.json").unlink(),
        "Manifest.json is not JSON": edit("Manifest.json", lambda text: text[:20]),
        "does not give the path": edit("Manifest.json", lambda text: b"[]"),
        "root model .* lies outside": edit(
            "Manifest.json", lambda text: text.replace(b"com.apple.CoreML/model", b"../../good.mlpackage/x")
        ),
        "specification is cut short": edit(spec, lambda content: content[:-9]),
        "weight file .* lies outside": edit(
            spec, lambda content: content.replace(b"weights/weight.bin", b"../../../abcde.bin")
        ),
        "weight.bin' lies outside": link_out,
        "weight.bin' is missing": lambda package: (package / weights).unlink(),
        "weight.bin is cut short": edit(weights, lambda content: content[:-9]),
        "weight.bin has no weights at byte": edit(weights, lambda content: bytes(len(content))),
    }
    for number, (cause, damage) in enumerate(damages.items()):
        package = shutil.copytree(good, tmp_path / f"{number}.mlpackage")
        damage(package)
        with pytest.raises(ValueError, match=f"{number}.mlpackage' is a damaged Core ML model: .*{cause}"):
            wootz.load(package)

    builder = network({"x": (5,)}, {"y": (6,)})
    builder.add_inner_product("dense", W, None, 5, 6, False, "x", "y").innerProduct.outputChannels = 2**40
    with pytest.raises(
        ValueError, match=r"the layer 'dense' \(innerProduct\): it has 30 weights for the shape"
    ):
        load_network(builder, tmp_path)


def test_the_mnist_model_reads_digits_also_after_trips(real_data, tmp_path, in_process):
    def read(name, offset):
        content = gzip.decompress((real_data / f"mnist/t10k-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=offset)

    images, digits = read("images-idx3", 16).reshape(-1, 28, 28, 1), read("labels-idx1", 8)
    model = wootz.load(real_data / "models/mnist_cnn_r4ghu.mlmodel", "cpu")
    for suffix in ("", ".wootz", ".onnx", ".mlpackage"):
        if suffix:
            model.save(tmp_path / f"trip{suffix}")
            model = wootz.load(tmp_path / f"trip{suffix}", "cpu")
        scores = np.concatenate([model.predict(batch) for batch in np.split(images, 20)])
        labels = np.array(json.loads(model.get_metadata("labels")), int)
        assert np.mean(labels[scores.argmax(1)] == digits) >= 0.98, suffix


# ---- Writing


@pytest.fixture
def in_process(monkeypatch):
    """Spares each `save` the seconds that a new process takes to import coremltools."""
    monkeypatch.setattr(process, "run", from_onnx)


def vision():
    graph = wootz.Graph(1)
    image = graph.input("image", (None, None, None, 3))
    x = layers.batch_norm(layers.conv(image, 8, 3, "relu", strides=2, padding="same"))
    x = layers.pool(layers.conv(x, 4, 3, "gelu", padding="same"), "mean", 2, padding="same")
    grown = ops.resize(layers.pool(x, "max", 1), 5, 6)
    tiles = ops.transpose(ops.reshape(grown, (-1, 5, 3, 2, 2, 2)), (0, 4, 2, 1, 5, 3))
    scores = ops.log_softmax(layers.dense(ops.mean(x, (1, 2)), 5))
    return wootz.Model(image, {"scores": scores, "grown": ops.reshape(tiles, (-1, 120))}, "cpu"), [
        normal(3, 13, 10, 3)
    ]


def sequences():
    graph = wootz.Graph(2)
    ids = graph.input("ids", (None, None), "int64")
    x = layers.embedding(ids, 9, 4)
    x = layers.recurrent(x, "lstm", 5, sequences=True, direction="backward").y
    x = layers.recurrent(x, "gru", 4, sequences=True).y
    masked = layers.recurrent(x, "lstm", 3, mask=ids > 0)
    x = layers.layer_norm(x + layers.attention(x, 2, 3, causal=True))
    return wootz.Model(ids, [x, masked.y, masked.c], "cpu"), [generator.integers(0, 4, (3, 6))]


def odd_ports():
    graph = wootz.Graph()
    x, flag = graph.input("input:0", (None, 3)), graph.input("input/0", (None,), "bool")
    scale = graph.input("true", ())
    outputs = {
        "1st": ops.sum(x * scale),
        "größte": ops.argmax(x),
        "flag": ops.where(flag, ops.max(x, 1), 0.0) > 0,
    }
    return wootz.Model([x, flag, scale], outputs, "cpu"), [normal(4, 3), normal(4) > 0, np.float32(3)]


@pytest.mark.parametrize(
    ("make", "kinds"), [(vision, {"conv"}), (sequences, {"lstm", "while_loop"}), (odd_ports, {"select"})]
)
def test_a_package_keeps_the_answers_the_ports_and_the_metadata(tmp_path, in_process, make, kinds):
    (model, inputs), path = make(), tmp_path / "model.mlpackage"
    model.set_metadata("labels", '["ä"]')
    model.set_metadata("license", "MIT")
    model.save(path)
    copy = wootz.load(path, "cpu")

    assert copy.inputs == model.inputs
    assert [each[:2] for each in copy.outputs] == [each[:2] for each in model.outputs]
    assert (copy.get_metadata("labels"), copy.get_metadata("license")) == ('["ä"]', "MIT")
    for found, wanted in zip(answers(copy, *inputs), answers(model, *inputs), strict=True):
        close(found, wanted)
    assert kinds <= set(ops_of(path))
    description = ct.utils.load_spec(str(path)).description
    assert description.metadata.license == "MIT"
    assert all(
        each.name.isascii() and each.name.isidentifier() for each in (*description.input, *description.output)
    )
    assert description.input[0].type.multiArrayType.shapeRange.sizeRanges[0].upperBound == 4096


def test_each_weight_is_stored_once_and_halves_stay_halves(tmp_path, in_process):
    x = wootz.Graph().input("ids", (None, None), "int32")
    states = layers.recurrent(layers.embedding(x, 500, 64), "lstm", 64, sequences=True).y
    model = wootz.Model(x, layers.dense(layers.recurrent(states, "gru", 64).y, 500), "cpu")
    count = sum(np.prod(each.shape) for each in model.weights)
    for precision, width in (("float32", 4), ("float16", 2)):
        model.save(tmp_path / "a.mlpackage", precision=precision)
        (weights,) = tmp_path.rglob("weight.bin")
        assert 0.98 < weights.stat().st_size / (width * count) < 1.03


def test_a_failed_save_leaves_what_was_there(tmp_path, in_process, monkeypatch):
    (model, _), path = odd_ports(), tmp_path / "model.mlpackage"
    for version in ("1", "2"):
        model.set_metadata("version", version)
        model.save(path)

    graph = wootz.Graph()
    x = graph.input("x", (1, 2, 1, 2, 1, 2))
    with pytest.raises(RuntimeError, match=r"model.mlpackage' cannot be written: .*more than 5 axes"):
        wootz.Model(x, ops.exp(x)).save(path)
    monkeypatch.setitem(rules.RULES, "Mul", lambda build, node: node[0])
    with pytest.raises(RuntimeError, match="read back, the package's output '1st' has"):
        model.save(path)
    assert wootz.load(path).get_metadata("version") == "2"
    assert list(tmp_path.iterdir()) == [path]

    (path / "notes.txt").write_text("mine")
    with pytest.raises(FileExistsError, match="not a Core ML package"):
        model.save(path)
    assert (path / "notes.txt").read_text() == "mine"


def test_neither_direction_imports_a_framework_or_prints(tmp_path):
    script = """if True:
        import sys, wootz
        from wootz._commands import main
        x = wootz.Graph().input("x", (None, 2))
        wootz.Model(x, x * 2.0).save("twice.wootz")
        main(["convert", "twice.wootz", "-o", "twice.mlpackage"])
        answer = wootz.load("twice.mlpackage").predict([[1, 2]])
        print(answer, {"coremltools", "tensorflow"} & set(sys.modules))
    """
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout.splitlines()[2:], done.stderr) == (["[[2. 4.]] set()"], "")
