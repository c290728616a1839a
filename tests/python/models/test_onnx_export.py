"""Exported ONNX files pass the checker, and give the model's answers in onnxruntime and when read back."""

from collections import Counter

import keras
import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf

import wootz
from wootz import layers, ops

pytestmark = pytest.mark.filterwarnings("ignore")

# For the open sizes: the batch, and then the others.
SIZES = [(1, 7, 8), (3, 12, 9), (2, 8, 13)]


def arguments(model, sizes):
    """Masks have holes and padding at either end, and one row of them is all false."""
    generator = np.random.default_rng(sizes)
    arrays = []
    for info in model.inputs:
        shape = [sizes[axis] if size is None else size for axis, size in enumerate(info.shape)]
        if info.dtype == np.float32:
            arrays.append(generator.uniform(-2, 2, shape).astype("float32"))
        else:
            arrays.append(generator.integers(0, 2 if info.dtype == bool else 3, shape).astype(info.dtype))
            arrays[-1][2:] = 0
    return arrays


def predict(model, arrays):
    return tf.nest.flatten(model.predict(*arrays))


def export(model, folder, tolerance=2e-5, **options):
    path = folder / "model.onnx"
    model.save(path, **options)
    onnx.checker.check_model(path, full_check=True)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, settings, ["CPUExecutionProvider"])
    again = wootz.load(path, "cpu")
    assert again.inputs == model.inputs
    assert [each.name for each in again.outputs] == [each.name for each in model.outputs]
    for sizes in SIZES:
        arrays = arguments(model, sizes)
        feeds = {info.name: array for info, array in zip(model.inputs, arrays, strict=True)}
        expected = predict(model, arrays)
        for runtime, found in [("onnxruntime", session.run(None, feeds)), ("wootz", predict(again, arrays))]:
            for info, ours, theirs in zip(model.outputs, expected, found, strict=True):
                place = f"{info.name} in {runtime}, at {sizes}"
                assert (theirs.dtype, theirs.shape) == (ours.dtype, ours.shape), place
                scale = np.abs(ours[np.isfinite(ours)]).max(initial=1) if ours.dtype == np.float32 else 0
                np.testing.assert_allclose(theirs, ours, 0, tolerance * scale, err_msg=place)
    return onnx.load(path)


def count_ops(file):
    return Counter(node.op_type for node in file.graph.node)


def native(inputs, outputs):
    """With weights that are not the first ones: those hide a lost bias or variance."""
    model = wootz.Model(inputs, outputs, "cpu")
    generator = np.random.default_rng(0)
    for info in model.weights:
        model.set_weight(
            info.name, generator.uniform(0.3 if "variance" in info.name else -0.5, 0.5, info.shape)
        )
    return model


def from_keras(model, folder):
    generator = np.random.default_rng(0)
    model.set_weights(
        [generator.uniform(0.3 if "variance" in w.name else -0.5, 0.5, w.shape) for w in model.weights]
    )
    model.save(folder / "model.keras")
    loaded = wootz.load(folder / "model.keras", "cpu")
    arrays = arguments(loaded, SIZES[1])
    for ours, theirs in zip(predict(loaded, arrays), tf.nest.flatten(model(*arrays)), strict=True):
        np.testing.assert_allclose(ours, theirs, 1e-4, 1e-5)
    return loaded


def from_function(function, folder, *shapes):
    specs = [tf.TensorSpec(shape, name=f"x{number}") for number, shape in enumerate(shapes)]
    module = tf.Module()
    module.serve = tf.function(function, input_signature=specs, autograph=False)
    tf.saved_model.save(module, str(folder / "saved"), module.serve)
    return wootz.load(folder / "saved", "cpu")


# ---- Models that are built natively


def test_arithmetic(tmp_path):
    graph = wootz.Graph()
    x, ids = graph.input("x", (None, None, 4)), graph.input("ids", (None, None), "int32")
    unary = "abs sign sqrt exp expm1 log log1p erf sin cos atan floor ceil round softmax log_softmax"
    outputs = {name: getattr(ops, name)(x) for name in unary.split()}
    activations = "relu relu6 leaky_relu hard_sigmoid elu selu softsign softplus silu gelu mish tanh sigmoid"
    outputs |= {name: ops.activate(4 * x, name) for name in activations.split()}
    for name in ("sum", "mean", "max", "min"):
        outputs[name] = getattr(ops, name)(ops.transpose(x, (2, 0, 1)), (0, 1))
        outputs[f"{name}_kept"] = getattr(ops, name)(x, 1, keepdims=True)
    outputs |= {
        "tiny": (ops.expm1(x * 1e-9) + ops.log1p(x * 1e-9)) * 1e9,
        "power": ops.abs(x) ** x / ops.maximum(x, 1) - ops.minimum(x, 0),
        "choice": ops.where((x < 0) & ~(x <= -1) | (x > 1), x, -x),
        "bools": ops.where(x < 0, x < -1, x > 1),
        "cast": ops.cast(3 * x, "int64"),
        "argmax": ops.argmax(x, 1),
        "cumsum": ops.cumsum(x, 1),
        "one_hot": ops.one_hot(ids - 1, 2),
        "same": x,
        "again": x,
        "constant": graph.constant([1.0, 2.0]),
    }
    export(native([x, ids], outputs), tmp_path)


def test_layout_and_products(tmp_path):
    graph = wootz.Graph()
    x, ids = graph.input("x", (None, None, 4)), graph.input("ids", (None, 2), "int64")
    turned = ops.transpose(x, (2, 0, 1))
    weight = graph.weight("w", np.zeros((4, 2, 3)))
    outputs = {
        "flat": ops.flatten(x),
        "reshape": ops.reshape(turned, (2, -1, 2)),
        "split": ops.reshape(turned[:, :1, :6], (4, 2, 3, -1)),
        "merged": ops.reshape(turned, (4, -1)),
        "slices": turned[1:3, ::-1, -5:-1:2],
        "picks": turned[-1, None, ..., 2],
        "empty": x[:, :, -9::-1],
        "pad": ops.pad(turned, (1, 0, 2), (0, 3, 1), 7),
        "concat": ops.concat([turned, 2 * turned[:1]], 0),
        "broadcast": ops.broadcast(ops.sum(x, (0, 1)), (3, 4)),
        "gather": ops.gather(turned, ids, 2),
        "gather_list": ops.gather(turned, [3, 0], 0),
        "matmul": x @ ops.transpose(x, (0, 2, 1)),
        "diagonal": ops.einsum("bti,btj->bij", x, x) + ops.einsum("bii->b", x[:, :4])[:, None, None],
    }
    for equation in ("btf,fhd->dbht", "...f,fhd->...", "btf,ghd->bd"):
        outputs[equation] = ops.einsum(equation, x, weight)
    export(native([x, ids], outputs), tmp_path)


def test_derivatives(tmp_path):
    graph = wootz.Graph()
    x = graph.input("x", (None, None, 4))
    weight = graph.weight("w", np.zeros((4, 3)))
    y = ops.einsum(
        "btf,fg->btg", ops.gather(x, [0, 0, 2], 1) * x[:, 1:4] + ops.mean(x, 1, keepdims=True), weight
    )
    export(native(x, ops.gradients(ops.tanh(layers.dense(y, 2)), [x, weight])), tmp_path)


@pytest.mark.parametrize("size", [(None, None), (10, 7)])
def test_windows(tmp_path, size):
    x = wootz.Graph().input("x", (None, *size, 4))
    outputs = {"nearest": ops.resize(x, 20, 21, "nearest"), "fewer": ops.resize(x, 6, 5, "nearest")}
    outputs["bilinear"] = ops.resize(x, 5, 17)
    for padding in ("valid", "same", "symmetric"):
        for window, strides in [((3, 2), 1), ((3, 4), (2, 3)), (2, 3), (3, 5)]:
            place, options = f"{padding} {window} {strides}", {"strides": strides, "padding": padding}
            outputs[f"conv {place}"] = layers.conv(x, 6, window, groups=2, **options)
            outputs[f"transposed {place}"] = layers.conv(x, 2, window, transposed=True, **options)
            outputs[f"max {place}"] = layers.pool(x, "max", window, **options)
            outputs[f"mean {place}"] = layers.pool(x, "mean", window, **options)
        outputs[f"dilated {padding}"] = layers.conv(
            x, 4, 3, dilations=2, strides=2, padding=padding, groups=4
        )
    export(native(x, outputs), tmp_path)


def test_a_cnn_is_transposed_only_at_its_edges_and_not_at_all_if_it_came_so(tmp_path):
    x = wootz.Graph().input("image", (None, None, None, 3))
    y = ops.relu(layers.batch_norm(layers.conv(x, 4, 3, padding="same", name="stem")))
    y = ops.concat([y + layers.conv(y, 4, 3, "relu6", padding="same", groups=4), y[..., :2]], -1)
    y = y * ops.sigmoid(layers.conv(ops.mean(y, (1, 2), keepdims=True), 6, 1))
    y = layers.dropout(layers.pool(ops.pad(y, (0, 1, 1, 0), (0, 1, 1, 0))), 0.5)
    kinds = count_ops(export(native(x, y), tmp_path))
    assert (kinds["Transpose"], kinds["Conv"], kinds["Add"], kinds["Mul"]) == (2, 3, 1, 1)

    file = onnx.load(tmp_path / "model.onnx")
    first, *_, last = file.graph.node
    for node, port in [(first, file.graph.input[0]), (last, file.graph.output[0])]:
        node.op_type = "Identity"
        del node.attribute[:]
        sizes = port.type.tensor_type.shape.dim
        sizes[1].dim_value, sizes[3].dim_param = sizes[3].dim_value, f"{port.name}_width"
    onnx.save(file, tmp_path / "channels_first.onnx")
    model = wootz.load(tmp_path / "channels_first.onnx")
    model.save(tmp_path / "again.onnx")
    assert count_ops(onnx.load(tmp_path / "again.onnx")) == kinds - Counter(Transpose=2)


def test_sequence_layers(tmp_path):
    graph = wootz.Graph()
    ids, mask = graph.input("ids", (None, None), "int32"), graph.input("mask", (None, None), "bool")
    x = layers.embedding(ids, 3, 6)
    outputs = {
        "attention": layers.layer_norm(x + layers.attention(x, 2, 3, mask=mask, causal=True)),
        "group_norm": layers.group_norm(x, 2),
        "conv": layers.pool(layers.conv(layers.conv(x, 4, 3, "relu"), 2, 2, strides=2, padding="same")),
    }
    assert "Einsum" not in count_ops(export(native([ids, mask], outputs), tmp_path, 1e-4))


@pytest.mark.parametrize(("cell", "op"), [("lstm", "LSTM"), ("gru", "GRU"), ("simple_rnn", "RNN")])
def test_recurrent_layers(tmp_path, cell, op):
    graph = wootz.Graph()
    x, mask = graph.input("x", (None, None, 3)), graph.input("mask", (None, None), "bool")
    state = graph.input("state", (None, 4))
    states = {"h": state, "c": -state if cell == "lstm" else None}
    cases = [{"activation": each} for each in (None, "relu", "leaky_relu", "elu", "softsign", "softplus")]
    cases += [{"activation": "leaky_relu", "gate_activation": "hard_sigmoid"}, {"dropout": 0.5, **states}]
    for direction in ("forward", "backward"):
        cases += [
            {"direction": direction, "sequences": True},
            {"direction": direction, "sequences": True, "mask": mask},
            {"direction": direction, "mask": mask, **states},
        ]
    # ONNX's nodes lack these activations.
    loops = [{"activation": "gelu", "sequences": True, "mask": mask, "direction": "backward", **states}]
    loops += [{"activation": "selu"}]
    outputs = {
        f"{name} {number}": value
        for number, options in enumerate(cases + loops)
        for name, value in layers.recurrent(x, cell, 4, **options)._asdict().items()
        if value is not None
    }
    kinds = count_ops(export(native([x, mask, state], outputs), tmp_path))
    assert (kinds[op], kinds["Loop"]) == (len(cases), len(loops))


def test_names_sizes_and_metadata_are_kept(tmp_path):
    x = wootz.Graph().input("prices", (None, None, 3))
    y = layers.recurrent(x, "lstm", 4, sequences=True, direction="bidirectional", name="memory").y
    model = native(x, {"forecast": layers.dense(y, 2, name="head")})
    model.set_metadata("labels", '["hoch", "tïef"]')
    file = export(model, tmp_path)
    for port, name, width in [(file.graph.input[0], "prices", 3), (file.graph.output[0], "forecast", 2)]:
        sizes = [size.dim_param or size.dim_value for size in port.type.tensor_type.shape.dim]
        assert (port.name, sizes) == (name, ["batch", "prices_axis_1", width])
    assert {each.name for each in model.weights} <= {each.name for each in file.graph.initializer}
    assert {("memory", "LSTM"), ("head", "MatMul")} <= {(node.name, node.op_type) for node in file.graph.node}
    assert "Slice" not in count_ops(file)
    assert wootz.load(tmp_path / "model.onnx").get_metadata("labels") == '["hoch", "tïef"]'


def test_half_precision(tmp_path):
    graph = wootz.Graph(seed=1)
    x, mask = graph.input("x", (None, None, 64)), graph.input("mask", (None, None), "bool")
    y = layers.dense(x, 128, "relu", name="tame")
    y = layers.layer_norm(y + layers.attention(y, 2, 16, mask=mask), epsilon=1e-12)
    y = layers.recurrent(y, "gru", 32, sequences=True).y
    model = wootz.Model([x, mask], layers.dense(y * 1e6, 8, name="loud"), "cpu")
    model.save(tmp_path / "whole.onnx")
    file = export(model, tmp_path, 1e-2, precision="float16", samples=arguments(model, SIZES[1]))
    assert (tmp_path / "model.onnx").stat().st_size < 0.57 * (tmp_path / "whole.onnx").stat().st_size
    graph = onnx.shape_inference.infer_shapes(file).graph
    types = {each.name: each.type.tensor_type.elem_type for each in [*graph.value_info, *graph.output]}
    by_layer = {node.name: types[node.output[0]] for node in graph.node}
    assert (by_layer["tame"], by_layer["loud"]) == (onnx.TensorProto.FLOAT16, onnx.TensorProto.FLOAT)


def test_half_precision_straight_before_a_norm(tmp_path):
    """onnxruntime fuses these spellings, and must not take a Cast into them."""
    x = y = wootz.Graph(seed=1).input("x", (None, None, 64))
    for bias in (True, False):
        y = layers.layer_norm(layers.dense(y, 64, bias=bias))
        y = layers.dense(y, 64, bias=bias)
        y = y - ops.mean(y, -1, keepdims=True) if bias else y
        y = y / ops.sqrt(ops.mean(y**2, -1, keepdims=True) + 2**-10) * np.full(64, 2, "float32")
        y = y + np.ones(64, "float32")
    assert count_ops(export(wootz.Model(x, y, "cpu"), tmp_path, 1e-2, precision="float16"))["Cast"] >= 8


def test_derived_weights_are_halved_too(tmp_path):
    graph = wootz.Graph()
    x = graph.input("x", (None, 64))
    model = native(x, x @ (graph.weight("w", np.zeros((64, 64))) * 1.25))
    file = export(model, tmp_path, 1e-2, precision="float16")
    assert [each.data_type for each in file.graph.initializer] == [onnx.TensorProto.FLOAT16]


def test_all_that_onnx_cannot_say_is_listed_and_the_old_file_stays(tmp_path):
    twice = wootz.register_op("twice_for_export", lambda x: 2 * x)
    x = wootz.Graph().input("x", (None, 3))
    y = twice(x)
    path = tmp_path / "model.onnx"
    path.write_text("old")
    with pytest.raises(RuntimeError) as refusal:
        wootz.Model(x, y + ops.random_uniform(y)).save(path)
    assert "custom op 'twice_for_export'" in str(refusal.value)
    assert "random numbers" in str(refusal.value)
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(path, "old")]


# ---- Models from Keras and TensorFlow


def test_keras_recurrent_layers(tmp_path):
    ids = keras.Input((None,), dtype="int32")
    x = keras.layers.Embedding(3, 4, mask_zero=True)(ids)
    outputs = [
        keras.layers.Bidirectional(keras.layers.LSTM(3, return_sequences=True))(x),
        keras.layers.GRU(3, reset_after=False, return_sequences=True, go_backwards=True)(x),
        keras.layers.GRU(3, recurrent_activation="hard_sigmoid")(keras.layers.Embedding(3, 4)(ids)),
    ]
    kinds = count_ops(export(from_keras(keras.Model(ids, outputs), tmp_path), tmp_path))
    assert (kinds["LSTM"], kinds["GRU"], kinds["Loop"]) == (2, 2, 0)


@keras.saving.register_keras_serializable("export")
class LeakyCell(keras.layers.Layer):
    state_size = 3

    def build(self, shape):
        self.kernel = self.add_weight((shape[-1] + 3, 3))

    def call(self, x, states):
        h = 0.7 * states[0] + keras.ops.sin(keras.ops.concatenate([x, states[0]], -1) @ self.kernel)
        return h, [h]


def test_a_custom_cell_is_a_loop(tmp_path):
    ids = keras.Input((None,), dtype="int32")
    masked = keras.layers.RNN(LeakyCell(), return_sequences=True)(
        keras.layers.Embedding(3, 4, mask_zero=True)(ids)
    )
    last = keras.layers.RNN(LeakyCell(), go_backwards=True)(keras.layers.Embedding(3, 4)(ids))
    file = export(from_keras(keras.Model(ids, [masked, last]), tmp_path), tmp_path)
    assert [bool(node.input[0]) for node in file.graph.node if node.op_type == "Loop"] == [True, True]


def test_a_keras_cnn(tmp_path):
    model = keras.Sequential(
        [
            keras.Input((None, None, 3)),
            keras.layers.Conv2D(4, 3, padding="same", strides=2),
            keras.layers.BatchNormalization(),
            keras.layers.ReLU(),
            keras.layers.UpSampling2D(interpolation="bilinear"),
            keras.layers.UpSampling2D((1, 2)),
            keras.layers.SeparableConv2D(4, 3, depth_multiplier=2, activation="gelu"),
            keras.layers.Conv2DTranspose(2, 3, strides=2, padding="same"),
            keras.layers.MaxPooling2D(),
            keras.layers.GlobalAveragePooling2D(),
            keras.layers.Dense(3, "softmax"),
        ]
    )
    assert count_ops(export(from_keras(model, tmp_path), tmp_path))["Transpose"] == 1


def test_a_keras_transformer(tmp_path):
    ids = keras.Input((None,), dtype="int32")
    x = keras.layers.Embedding(3, 8, mask_zero=True)(ids)
    x = keras.layers.LayerNormalization()(
        x + keras.layers.MultiHeadAttention(2, 4)(x, x, use_causal_mask=True)
    )
    x = x + keras.layers.Dense(8)(keras.layers.Dense(16, "gelu")(x))
    export(from_keras(keras.Model(ids, [x, keras.ops.argmax(x, -1)]), tmp_path), tmp_path)


def test_tensorflow_ops(tmp_path):
    def function(x):
        rows, ids = x[..., 0], tf.cast(x[..., 1] > 0, tf.int32)
        even, pairs = x[:, :6, :8], tf.stack([ids[..., 0], ids[..., 1]], -1)
        blocks = tf.space_to_batch(even, [2, 3], [[0, 0], [1, 0]])
        special = tf.constant([0.0, -0.0, 2.0**-126, 1.0, -8.0, 3.4e38, -np.inf])
        outputs = [
            tf.bitcast(x, tf.int32),
            tf.bitcast(tf.where(x[0, 0, 0, 0] < 9, special, 1), tf.int32),
            (5 * ids - 3) // 2 + 10 * ((5 * ids - 3) % -4),
            tf.tile(rows, [2, 1, tf.shape(x)[0]]),
            *tf.split(rows, [2, -1, 1], 1),
            tf.slice(rows, [0, 1, 2], [-1, 3, tf.shape(x)[0]]),
            *(tf.pad(rows, [[0, 0], [2, 1], [0, 3]], mode) for mode in ("reflect", "symmetric")),
            blocks,
            tf.batch_to_space(blocks, [2, 3], [[1, 0], [0, 2]]),
            tf.nn.space_to_depth(even, 2),
            tf.nn.depth_to_space(tf.concat([x, -x], -1), 2),
            tf.gather(x, ids[:, 0], axis=2, batch_dims=1),
            tf.gather_nd(rows[0], pairs),
            tf.scatter_nd(pairs, rows[..., 0], [2, 3]),
            tf.math.unsorted_segment_sum(x, 2 * ids - 1, 3),
            tf.dynamic_stitch([[2, 0]], [rows[0, :2]]),
            *tf.math.top_k(rows, 3),
            tf.math.cumprod(rows, 1, exclusive=True, reverse=True),
            tf.reverse(rows[:, 0:0:-1], [1]),
            tf.reduce_prod(rows, 2),
            tf.reduce_all(x > -1.9, [1, 3]),
            tf.reduce_any(x > 1.9, 1),
            tf.compat.v1.where(rows[:, 0, 0] > 0, x, -x),
            tf.linalg.band_part(rows, 1, 2),
            tf.linalg.set_diag(rows, -tf.linalg.diag_part(rows)),
            tf.nn.sparse_softmax_cross_entropy_with_logits(ids[:, 0, 0], rows[:, 0]),
            tf.nn.softmax_cross_entropy_with_logits(tf.nn.softmax(rows[:, 1]), rows[:, 0]),
            tf.broadcast_dynamic_shape(tf.shape(rows), tf.shape(rows[:, :1])),
        ]
        for method in ("nearest", "bilinear"):
            outputs += [tf.compat.v1.image.resize(x, (5, 23), method, corners) for corners in (False, True)]
        return {f"y{number:02}": output for number, output in enumerate(outputs)}

    export(from_function(function, tmp_path, (None, None, None, 2)), tmp_path)


def test_groups_that_follow_only_from_arithmetic_on_open_sizes(tmp_path):
    def function(x):
        batch, height, width, _ = tf.unstack(tf.shape(x))
        images = tf.reshape(x, [batch, 2 * height, width, -1])
        return tf.nn.conv2d(images, np.arange(8, dtype="float32").reshape(1, 1, 2, 4), 1, "SAME")

    file = export(from_function(function, tmp_path, (None, None, None, 8)), tmp_path)
    assert [each.i for node in file.graph.node for each in node.attribute if each.name == "group"] == [2]


def test_loops_and_branches(tmp_path):
    def function(x):
        steps = tf.shape(x)[1]

        def step(time, totals):
            earlier = totals.read(time - 1)
            return time + 1, totals.write(
                time, tf.cond(time % 2 > 0, lambda: earlier + x[:, time], lambda: -earlier)
            )

        totals = tf.TensorArray(tf.float32, steps, clear_after_read=False).write(0, x[:, 0])
        halving = tf.while_loop(lambda n, _: n > 1, lambda n, y: (n // 2, tf.sin(y)), (steps, x))
        return {
            "totals": tf.while_loop(lambda time, _: time < steps, step, (1, totals))[1].stack(),
            "halving": halving[1],
            "branch": tf.cond(steps > 7, lambda: x[:, :3], lambda: 2 * x),
        }

    kinds = count_ops(export(from_function(function, tmp_path, (None, None, 2)), tmp_path))
    assert (kinds["Loop"], kinds["If"]) == (2, 1)
