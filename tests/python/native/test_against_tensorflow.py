"""The native ops, layers and optimizers against TensorFlow's and Keras's, run eagerly."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import layers as theirs

import wootz
from wootz import layers, losses, ops


def floats(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).uniform(-1.5, 1.5, shape).astype("float32")


def assert_close(actual, expected, what=""):
    """Both sides round sums of up to a few hundred floats, each in its own order."""
    expected = np.asarray(tf.convert_to_tensor(expected))
    assert actual.shape == expected.shape, what
    scale = max(1, np.abs(expected).max(initial=0))
    np.testing.assert_allclose(actual, expected, rtol=0, atol=2e-5 * scale, err_msg=what)


def inputs_for(graph, arrays):
    """With a batch whose size is not fixed."""
    return [graph.input(f"x{i}", (None, *x.shape[1:]), x.dtype) for i, x in enumerate(arrays)]


def assert_agree(ours, reference, arrays):
    """Compares the result, and the gradients by all float inputs."""
    tensors = [tf.constant(array) for array in arrays]
    varying = [i for i, array in enumerate(arrays) if array.dtype == np.float32]
    with tf.GradientTape() as tape:
        tape.watch([tensors[i] for i in varying])
        result = tf.cast(reference(*tensors), "float32")
    cotangent = floats(*result.shape, seed=9)
    gradients = tape.gradient(result, [tensors[i] for i in varying], cotangent, "zero")

    graph = wootz.Graph()
    inputs = [graph.input(f"x{i}", x.shape, x.dtype) for i, x in enumerate(arrays)]
    y = ops.cast(ours(*inputs), "float32")
    outputs = [y, *ops.gradients(y * cotangent, [inputs[i] for i in varying])]
    found = wootz.Model(inputs, outputs).predict(*arrays)
    for actual, expected in zip(found if varying else [found], [result, *gradients], strict=True):
        assert_close(actual, expected)


# Halves: corners, ties and zeros are among them.
STEPS = np.arange(-16, 16, dtype="float32").reshape(4, 8) / 2
TIES = np.round(floats(3, 4, 5))
X, POSITIVE, ROW = floats(3, 4, 5), np.abs(floats(3, 4, 5)) + 0.1, floats(4, 1)
IMAGES, IDS = floats(2, 7, 6, 4), np.array([[3, 0, 3, 1], [1, 1, 2, 0], [0, 3, 3, 2]])
ACTIVATIONS = (
    "linear tanh sigmoid relu relu6 leaky_relu hard_sigmoid elu selu softsign softplus silu gelu mish"
)


def same(formula, *arrays):
    return formula, formula, *arrays


def namesakes(names, *arrays):
    return {name: (getattr(ops, name), getattr(tf.math, name), *arrays) for name in names.split()}


def activation(name):
    return lambda x: ops.activate(x, name), keras.activations.get(name), STEPS


def reduction(name):
    return lambda x: getattr(ops, name)(x, (0, -1)), lambda x: getattr(tf, f"reduce_{name}")(x, (0, -1)), TIES


def resizing(method):
    return lambda x: ops.resize(x, 10, 4, method), lambda x: tf.image.resize(x, (10, 4), method), IMAGES


OPS = {
    **namesakes("abs sign exp expm1 erf sin cos atan floor ceil round softmax log_softmax", STEPS),
    **namesakes("sqrt log log1p", POSITIVE),
    **namesakes("maximum minimum", TIES, np.round(ROW)),
    **{name: activation(name) for name in ACTIVATIONS.split()},
    **{name: reduction(name) for name in ("sum", "mean", "max", "min")},
    **{name: resizing(name) for name in ("nearest", "bilinear")},
    "arithmetic": same(lambda a, b: -(a + b) * b / a - b, POSITIVE, ROW),
    "power": same(lambda a, b: a**b + (a - 1) ** 2, POSITIVE, ROW),
    "order": same(lambda a, b: (a < b) | ((a >= b + 1) & ~(a > 1)), TIES, np.round(ROW)),
    "equality": same(lambda a, b: (a == b) | ((a <= b) & (a != -1)), TIES, np.round(ROW)),
    "matmul": same(lambda a, b: a @ b, floats(3, 1, 4, 5), floats(2, 5, 6)),
    "slices": same(lambda x: x[1:, ::-2, None, -4], X),
    "where": (lambda a, b: ops.where(a > 0, a, b), lambda a, b: tf.where(a > 0, a, b), X, ROW),
    "stop_gradient": (lambda x: x * ops.stop_gradient(x), lambda x: x * tf.stop_gradient(x), X),
    "einsum": (
        lambda a, b: ops.einsum("bij, ik -> kb", a, b),
        lambda a, b: tf.einsum("bij,ik->kb", a, b),
        X,
        floats(4, 2),
    ),
    "mean_of_all": (ops.mean, tf.reduce_mean, X),
    "argmax": (lambda x: ops.argmax(x, 1), lambda x: tf.argmax(x, 1), X),
    "cumsum": (lambda x: ops.cumsum(x, 1), lambda x: tf.cumsum(x, 1), X),
    "reshape": (lambda x: ops.reshape(x, (None, 2, -1)), lambda x: tf.reshape(x, (3, 2, -1)), X),
    "transpose": (lambda x: ops.transpose(x, (2, 0, 1)), lambda x: tf.transpose(x, (2, 0, 1)), X),
    "broadcast": (lambda x: ops.broadcast(x, (2, 4, 3)), lambda x: tf.broadcast_to(x, (2, 4, 3)), ROW),
    "concat": (lambda a, b: ops.concat([a, b, a], -1), lambda a, b: tf.concat([a, b, a], -1), STEPS, ROW),
    "pad": (
        lambda x: ops.pad(x, (1, 0), (2, 3), 7),
        lambda x: tf.pad(x, [[1, 2], [0, 3]], constant_values=7),
        ROW,
    ),
    "gather": (lambda x, ids: ops.gather(x, ids, 1), lambda x, ids: tf.gather(x, ids, axis=1), X, IDS),
    "one_hot": (lambda ids: ops.one_hot(ids, 5), lambda ids: tf.one_hot(ids, 5), IDS),
    "squared_error": (losses.squared_error, tf.math.squared_difference, X, TIES),
    "absolute_error": (losses.absolute_error, lambda a, b: tf.abs(a - b), X, TIES),
    "huber": (losses.huber, lambda a, b: keras.losses.huber(b[..., None], a[..., None]), X, TIES[::-1]),
    "cross_entropy_of_ids": (
        losses.cross_entropy,
        lambda x, ids: tf.nn.sparse_softmax_cross_entropy_with_logits(ids, x),
        X,
        IDS,
    ),
    "cross_entropy": (
        losses.cross_entropy,
        lambda x, p: tf.nn.softmax_cross_entropy_with_logits(p, x),
        X,
        POSITIVE / POSITIVE.sum(-1, keepdims=True),
    ),
    "binary_cross_entropy": (
        losses.binary_cross_entropy,
        lambda x, p: tf.nn.sigmoid_cross_entropy_with_logits(p, x),
        X * 30,
        POSITIVE / 2,
    ),
}


@pytest.mark.parametrize("name", OPS)
def test_op(name):
    ours, reference, *arrays = OPS[name]
    assert_agree(ours, reference, arrays)


def test_gradient_penalty():
    def ours(x, w):
        return ops.gradients(ops.tanh(layers.layer_norm(x @ w)), [x])[0] ** 2

    def reference(x, w):
        with tf.GradientTape() as tape:
            tape.watch(x)
            centred = x @ w - tf.reduce_mean(x @ w, -1, keepdims=True)
            y = tf.tanh(centred * tf.math.rsqrt(tf.reduce_mean(centred**2, -1, keepdims=True) + 1e-3))
        return tape.gradient(y, x) ** 2

    assert_agree(ours, reference, [X, floats(5, 6)])


def assert_layers_agree(ours, layer, call, arrays):
    """Compares the first weights' names and shapes, predictions, and a step of SGD with a rate of 1."""
    graph = wootz.Graph()
    inputs = inputs_for(graph, arrays)
    # The gradient by the first input shows in a weight that is added to it.
    is_float = arrays[0].dtype == np.float32
    shift = [tf.Variable(np.zeros_like(arrays[0][0]))] if is_float else []
    y = ours(inputs[0] + graph.weight("shift", shift[0].numpy()) if is_float else inputs[0], *inputs[1:])
    model = wootz.Model(inputs, y)

    def reference(training):
        first = arrays[0] + shift[0] if is_float else tf.constant(arrays[0])
        return call(layer, first, *map(tf.constant, arrays[1:]), training=training)

    reference(False)
    own = model.weights[len(shift) :]
    assert [(w.name.split("/")[-1], w.shape) for w in own] == [
        (w.name, tuple(w.shape)) for w in layer.weights
    ]
    for seed, (info, variable) in enumerate(zip(own, layer.weights, strict=True)):
        variable.assign(floats(*info.shape, seed=seed) / 3 + ("variance" in info.name))
        model.set_weight(info.name, variable.numpy())
    assert_close(model.predict(*arrays), reference(False), "the prediction")

    cotangent = floats(*y.shape[1:], seed=9) * np.prod(y.shape[1:])
    model.compile(inputs, y * cotangent, wootz.Optimizer("sgd", 1))
    model.train(*arrays)
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(reference(True) * cotangent)
    trained = shift + layer.trainable_weights
    for variable, gradient in zip(trained, tape.gradient(loss, trained), strict=True):
        variable.assign_sub(tf.convert_to_tensor(gradient))
    for info, variable in zip(model.weights, shift + layer.weights, strict=True):
        assert_close(model.get_weight(info.name), variable.numpy(), info.name)


def plain(layer, x, training):
    return layer(x, training=training)


def padded(margin, layer):
    return keras.Sequential([theirs.ZeroPadding2D(margin), layer])


def two_groups(**options):
    """As two convolutions, since stock TensorFlow compiles a grouped one with XLA."""

    def call(layer, x, training):
        layer.built or layer.build(x.shape)
        halves = zip(tf.split(x, 2, -1), tf.split(layer.kernel.value, 2, -1), strict=True)
        return tf.concat([tf.nn.conv2d(*half, **options) for half in halves], -1) + layer.bias

    return call


MASK = np.array([[1, 1, 0, 1], [0, 1, 1, 0], [1, 1, 1, 1]], bool)
CONTEXT, PAIRS = floats(3, 6, 2), floats(3, 4, 6) > 0
PAIRS[0, 1] = False

# Ours, Keras's, the inputs, and how Keras's is called if not plainly.
LAYERS = {
    "dense": (lambda x: layers.dense(x, 7, "gelu"), lambda: theirs.Dense(7, "gelu"), [X]),
    "dense_without_bias": (
        lambda x: layers.dense(x, 1, bias=False),
        lambda: theirs.Dense(1, use_bias=False),
        [STEPS],
    ),
    "embedding": (lambda x: layers.embedding(x, 6, 3), lambda: theirs.Embedding(6, 3), [IDS]),
    "batch_norm": (layers.batch_norm, theirs.BatchNormalization, [IMAGES]),
    "layer_norm": (layers.layer_norm, theirs.LayerNormalization, [X]),
    "group_norm": (lambda x: layers.group_norm(x, 2), lambda: theirs.GroupNormalization(2), [IMAGES]),
    "conv": (
        lambda x: layers.conv(x, 5, (3, 2), "relu"),
        lambda: theirs.Conv2D(5, (3, 2), activation="relu"),
        [IMAGES],
    ),
    "conv_same": (
        lambda x: layers.conv(x, 5, 3, strides=2, padding="same"),
        lambda: theirs.Conv2D(5, 3, 2, "same"),
        [IMAGES],
    ),
    "conv_symmetric": (
        lambda x: layers.conv(x, 5, 3, strides=2, padding="symmetric"),
        lambda: padded(1, theirs.Conv2D(5, 3, 2)),
        [IMAGES],
    ),
    "conv_dilated": (
        lambda x: layers.conv(x, 3, 2, dilations=2),
        lambda: theirs.Conv1D(3, 2, dilation_rate=2),
        [X],
    ),
    "conv_grouped": (
        lambda x: layers.conv(x, 6, 3, groups=2),
        lambda: theirs.Conv2D(6, 3, groups=2),
        [IMAGES],
        two_groups(strides=1, padding="VALID"),
    ),
    "conv_transposed": (
        lambda x: layers.conv(x, 3, (3, 1), strides=2, transposed=True),
        lambda: theirs.Conv2DTranspose(3, (3, 1), 2),
        [IMAGES],
    ),
    "conv_transposed_same": (
        lambda x: layers.conv(x, 3, 4, strides=2, padding="same", transposed=True),
        lambda: theirs.Conv1DTranspose(3, 4, 2, "same"),
        [X],
    ),
    "max_pool": (layers.pool, theirs.MaxPooling2D, [np.round(IMAGES)]),
    "mean_pool": (
        lambda x: layers.pool(x, "mean", 3, strides=2, padding="same"),
        lambda: theirs.AveragePooling1D(3, 2, "same"),
        [X],
    ),
    "causal_attention": (
        lambda x, mask: layers.attention(x, 2, 3, mask=mask, causal=True),
        lambda: theirs.MultiHeadAttention(2, 3),
        [X, MASK],
        lambda layer, x, mask, training: layer(
            x, x, attention_mask=mask[:, None], use_causal_mask=True, return_attention_scores=True
        )[0],
    ),
    "cross_attention": (
        lambda x, context, mask: layers.attention(x, 3, 2, context=context, mask=mask),
        lambda: theirs.MultiHeadAttention(3, 2),
        [X, CONTEXT, PAIRS],
        lambda layer, x, context, mask, training: layer(
            x, context, attention_mask=mask, return_attention_scores=True
        )[0],
    ),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layer(name):
    ours, make, arrays, *call = LAYERS[name]
    assert_layers_agree(ours, make(), call[0] if call else plain, arrays)


class Stock:
    """Runs the cell of a recurrent layer step by step: Wootz's hooks would take over the layer's own loop."""

    def __init__(self, cells, sequences):
        self.cells, self.sequences = cells, sequences

    weights = trainable_weights = property(
        lambda self: [w for cell in self.cells.values() for w in cell.weights]
    )

    def __call__(self, x, mask, *states):
        results = []
        for side, (direction, cell) in enumerate(self.cells.items()):
            own = [tf.split(state, len(self.cells), 1)[side] for state in states]
            outputs = [None] * x.shape[1]
            for step in range(x.shape[1])[:: 1 if direction == "forward" else -1]:
                output, after = cell(x[:, step], own)
                own = [tf.where(mask[:, step, None], *pair) for pair in zip(after, own, strict=True)]
                outputs[step] = tf.where(mask[:, step, None], output, 0)
            results.append([tf.stack(outputs, 1) if self.sequences else own[0], *own])
        return [tf.concat(parts, -1) for parts in zip(*results, strict=True)]


@pytest.mark.parametrize(
    ("cell", "direction", "sequences"),
    [
        ("lstm", "bidirectional", True),
        ("lstm", "forward", False),
        ("gru", "backward", True),
        ("gru", "bidirectional", False),
        ("simple_rnn", "forward", True),
    ],
)
def test_recurrent_layer(cell, direction, sequences):
    make = {"lstm": theirs.LSTMCell, "gru": theirs.GRUCell, "simple_rnn": theirs.SimpleRNNCell}[cell]
    sides = ["forward", "backward"] if direction == "bidirectional" else [direction]
    states = [floats(3, 6 * len(sides), seed=seed) for seed in range(2 if cell == "lstm" else 1)]

    def ours(x, mask, h, c=None):
        results = layers.recurrent(
            x, cell, 6, sequences=sequences, direction=direction, mask=mask, h=h, c=c, activation="softsign"
        )
        return ops.concat([ops.flatten(result) for result in results if result is not None], 1)

    def call(layer, *inputs, training):
        return tf.concat([tf.reshape(result, (3, -1)) for result in layer(*inputs)], 1)

    stock = Stock({side: make(6, "softsign") for side in sides}, sequences)
    assert_layers_agree(ours, stock, call, [X, MASK, *states])


optimizers, schedules = keras.optimizers, keras.optimizers.schedules
DECAY = {"decay_steps": 3, "decay_factor": 0.25}

OPTIMIZERS = {
    "sgd": ("sgd", {}, lambda: optimizers.SGD(0.1)),
    "momentum": (
        "sgd",
        {"momentum": 0.8, "weight_decay": 0.3},
        lambda: optimizers.SGD(0.1, 0.8, weight_decay=0.3),
    ),
    "nesterov": ("sgd", {"momentum": 0.8, "nesterov": True}, lambda: optimizers.SGD(0.1, 0.8, True)),
    "clip_value": ("sgd", {"clip_value": 0.05}, lambda: optimizers.SGD(0.1, clipvalue=0.05)),
    "clip_norm": ("sgd", {"clip_norm": 0.2}, lambda: optimizers.SGD(0.1, global_clipnorm=0.2)),
    "adam": ("adam", {}, lambda: optimizers.Adam(0.1)),
    "adam_tuned": (
        "adam",
        {"momentum": 0.5, "rho": 0.8, "epsilon": 0.01},
        lambda: optimizers.Adam(0.1, 0.5, 0.8, 0.01),
    ),
    "adamw": ("adamw", {}, lambda: optimizers.AdamW(0.1)),
    "rmsprop": ("rmsprop", {}, lambda: optimizers.RMSprop(0.1)),
    "rmsprop_tuned": (
        "rmsprop",
        {"momentum": 0.5, "epsilon": 0.01},
        lambda: optimizers.RMSprop(0.1, 0.9, 0.5, 0.01),
    ),
    "exponential": (
        "sgd",
        {"schedule": "exponential", **DECAY},
        lambda: optimizers.SGD(schedules.ExponentialDecay(0.1, 3, 0.25)),
    ),
    "staircase": (
        "adam",
        {"schedule": "staircase", **DECAY},
        lambda: optimizers.Adam(schedules.ExponentialDecay(0.1, 3, 0.25, True)),
    ),
    "linear": (
        "sgd",
        {"schedule": "linear", "momentum": 0.5, **DECAY},
        lambda: optimizers.SGD(schedules.PolynomialDecay(0.1, 3, 0.025), 0.5),
    ),
    "cosine": (
        "adamw",
        {"schedule": "cosine", "warmup_steps": 2, **DECAY},
        lambda: optimizers.AdamW(schedules.CosineDecay(0.0, 3, 0.25, warmup_target=0.1, warmup_steps=2)),
    ),
}


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_optimizer(name):
    method, options, make = OPTIMIZERS[name]
    optimizer, graph = make(), wootz.Graph()
    first = {"kernel": floats(5, 2), "bias": floats(2)}
    variables = [keras.Variable(value) for value in first.values()]
    x = graph.input("x", (None, 5))
    y = x @ graph.weight("kernel", first["kernel"]) + graph.weight("bias", first["bias"])
    model = wootz.Model(x, y)
    model.compile(x, y**2, wootz.Optimizer(method, 0.1, **options))
    for step in range(7):
        batch = floats(8, 5, seed=step)
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean((tf.matmul(batch, variables[0]) + variables[1]) ** 2)
        optimizer.apply(tape.gradient(loss, variables), variables)
        assert model.train(batch) == pytest.approx(float(loss), rel=1e-4)
    for weight, variable in zip(first, variables, strict=True):
        assert_close(model.get_weight(weight), variable.numpy(), weight)
