"""Joins random layers into a sequential or a functional model."""

import math

import model_images as images
import model_layers as plain
import model_sequences as sequences
from model_script import Code, Layer, call

_ANY_RANK = {plain.dense: 3, plain.norm: 3, plain.dropout: 2, plain.pointwise: 2, plain.einsum_dense: 1}
_ANY_RANK |= {plain.rearrangement: 1, plain.spectral_norm: 0.2}
_SPATIAL = {images.convolution: 5, images.depthwise_convolution: 3, images.transposed_convolution: 2}
_SPATIAL |= {images.pooling: 3, images.border: 1.5, images.resizing: 1.5}
_LAYERS_BY_RANK = {
    1: _ANY_RANK,
    2: _ANY_RANK
    | {kind: weight / 2 for kind, weight in _SPATIAL.items()}
    | {sequences.recurrent: 8, sequences.time_distributed: 1},
    3: _ANY_RANK
    | {kind: weight * 1.5 for kind, weight in _SPATIAL.items()}
    | {sequences.time_distributed: 1, sequences.convolutional_lstm: 0.5, images.channels_first: 0.7},
    4: _ANY_RANK | _SPATIAL | {sequences.time_distributed: 6, sequences.convolutional_lstm: 4},
}


def _any_layer(script, x, suits=lambda layer: True):
    weights = _LAYERS_BY_RANK[x.rank]
    if x.masked:
        # Most spatial layers drop a mask before anything has used it.
        weights = {kind: weight / 5 if kind in _SPATIAL else weight for kind, weight in weights.items()}
    for _ in range(50):
        loops = script.loops
        layer = script.weighted(weights)(script, x)
        if layer and layer.is_modest and len(layer.shape) <= 4 and suits(layer):
            return layer
        script.loops = loops
    return plain.dense(script, x, x.width)


def _source(script, kind=None):
    """Declares an input, and returns it with the layers that must come first."""
    kind = kind or script.weighted(
        {"table": 2, "series": 3, "padded": 2, "text": 3, "image": 5, "video": 0.8}
    )
    steps = script.pick(1, 2, 3, 4, 5, 6, 7, 9, 17)
    is_open = script.chance(0.2)
    if kind == "table":
        return script.input((script.size(),), ("numbers",)), []
    if kind == "series":
        return script.input((steps, script.size()), ("numbers",), open=is_open), []
    if kind == "padded":
        filler = script.pick(0.0, 0.0, -1.0)
        x = script.input((steps, script.size()), ("padded", filler), open=is_open)
        return x._replace(masked=True), [Layer(call("layers.Masking", filler), x.shape, keeps_mask=True)]
    if kind == "text":
        words = script.pick(2, 5, 11, 50)
        x = script.input((steps,), ("tokens", words), script.pick("int32", "int64", None), is_open)
        x = x._replace(masked=script.chance(0.6))
        return x, [plain.embedding(script, x, words, script.size())]
    if kind == "image":
        sides = [script.pick(1, 2, 3, 4, 5, 6, 7, 8, 9, 12) for _ in range(2)]
        return script.input((*sides, script.pick(1, 2, 3, 3, 4, 8, 16)), ("numbers",), open=is_open), []
    return script.input(tuple(script.between(1, 5) for _ in range(4)), ("numbers",)), []


def _start(script, kind=None):
    x, layers = _source(script, kind)
    for layer in layers:
        x = script.apply(layer, x)
    return x


def _summary(script, x):
    """A layer that leaves a vector."""
    is_recurrent = x.rank == 2 and script.chance(0.7 if x.masked else 0.3)
    if is_recurrent and (layer := sequences.recurrent(script, x, sequences=False)):
        return layer
    return images.global_pooling(script, x) if x.open or script.chance(0.4) else plain.flatten(x)


def _to_vector(script, x):
    return x if x.rank == 1 else script.apply(_summary(script, x), x)


def _keeps_positions(x):
    """Tells whether a layer's result lines up with `x`, whatever the length of an open axis."""
    changes_length = ("strides=(2", "strides=(3", "Pooling", "Resizing", "ConvLSTM")
    return lambda layer: (
        layer.shape[:-1] == x.shape[:-1]
        and not (x.open and any(word in layer.code for word in changes_length))
    )


def _merge(script, first, second):
    masked, is_open = first.masked or second.masked, first.open
    if first.shape != second.shape or script.chance(0.2):
        shape = (*first.shape[:-1], first.width + second.width)
        return script.value(call("layers.Concatenate()", [first, second]), shape, masked, is_open)
    kind = script.pick("Add", "Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum")
    return script.value(call(f"layers.{kind}()", [first, second]), first.shape, masked, is_open)


def _one_layer(script, x):
    return script.apply(_any_layer(script, x), x)


def _residual(script, x):
    branch = script.apply(_any_layer(script, x, _keeps_positions(x)), x)
    if branch.width != x.width and script.chance(0.7):
        branch = script.apply(plain.dense(script, branch, x.width), branch)
    return _merge(script, x, branch)


def _shared(script, x):
    """One layer, or one inner model, is called twice: side by side, or on its own result."""
    layer = _any_layer(script, x, lambda layer: "stateful" not in layer.code and _keeps_positions(x)(layer))
    script.loops += "return_sequences" in layer.code
    code = call("keras.Sequential", [layer.code]) if script.chance(0.25) else layer.code
    layer = layer._replace(code=script.define("shared", code))
    first = script.apply(layer, x)
    if first.shape == x.shape and script.chance(0.5):
        return script.apply(layer, first)
    other = script.apply(Layer(call("layers.Activation", "tanh"), x.shape, keeps_mask=True), x)
    return _merge(script, first, script.apply(layer, other))


def _tied(script, x):
    units = script.size()
    encoder = script.define("encoder", call("layers.Dense", units, activation=plain.activation(script)))
    code = script.apply(Layer(encoder, (*x.shape[:-1], units), keeps_mask=True), x)
    return script.apply(Layer(call("parts.Transposed", encoder, "kernel"), x.shape, keeps_mask=True), code)


def _excitation(script, x):
    """A product that broadcasts along all the spatial axes."""
    if x.rank == 1 or x.masked:
        return None
    pooled = script.apply(images.global_pooling(script, x, keepdims=True), x)
    gate = script.apply(Layer(call("layers.Dense", x.width, "sigmoid"), pooled.shape), pooled)
    return script.value(call("layers.Multiply()", [x, gate]), x.shape, open=x.open)


def _slices(script, x):
    """The channels in another order. One of the two parts may be empty."""
    cut = script.between(0, x.width)
    parts = [Code(f"{x}[..., {cut}:]"), Code(f"{x}[..., :{cut}]")]
    return script.value(call("layers.Concatenate()", parts), x.shape, x.masked, x.open)


def _similarity(script, x):
    if x.rank != 2 or x.open or x.width == 1:
        return None
    other = script.apply(Layer(call("layers.Dense", x.width, "tanh"), x.shape), x)
    code = call(call("layers.Dot", 2, normalize=script.maybe(0.4, True)), [x, other])
    return script.value(code, (x.shape[0], x.shape[0]))


def _second_input(script, x):
    if len(script.inputs) > 2:
        return None
    if x.rank == 2 and script.chance(0.6):
        return sequences.attention(script, x, _start(script, script.pick("series", "padded", "text")))
    other = _to_vector(script, _one_layer(script, _start(script)))
    return _merge(script, _to_vector(script, x), other)


_BLOCKS = {_one_layer: 10, _residual: 3, _shared: 2, _tied: 0.7, _excitation: 0.7, _slices: 0.7}
_BLOCKS |= {_similarity: 0.5, _second_input: 1.5, sequences.attention: 3, sequences.encoder_and_decoder: 2}


def _wants_summary(script, x):
    """Otherwise each position has a target of its own."""
    return x.rank > 1 and (x.open or math.prod(x.shape[:-1]) > 40 or script.chance(0.65))


def sequential(script, make_head):
    """Writes the model. `make_head(x)` gives the last layer for a value."""
    source, layers = _source(script)
    x = source

    def follow(layer):
        return x._replace(
            shape=layer.shape, masked=x.masked and layer.keeps_mask, open=x.open and len(layer.shape) > 1
        )

    for layer in layers:
        x = follow(layer)
    for _ in range(script.between(1, 4)):
        layers.append(_any_layer(script, x))
        x = follow(layers[-1])
    if _wants_summary(script, x):
        layers.append(_summary(script, x))
        x = follow(layers[-1])
    rows = [source.name, *(layer.code for layer in layers), make_head(x).code]
    script.lines += ["model = keras.Sequential([", *(f"    {row}," for row in rows), "])"]


def _language_model(script):
    """Returns a sequence, and the layer that scores it with the table that embedded it."""
    words, width = script.pick(5, 11, 50), script.size()
    ids = script.input((script.between(1, 7),), ("tokens", words), "int32")._replace(
        masked=script.chance(0.5)
    )
    embedding = plain.embedding(script, ids, words, width)
    table = script.define("table", embedding.code)
    x = script.apply(embedding._replace(code=table), ids)
    x = sequences.attention(script, x) if script.chance(0.5) else _residual(script, x)
    x = script.apply(plain.dense(script, x, width), x)
    scores = Layer(call("parts.Transposed", table, "embeddings"), (*ids.shape, words), keeps_mask=True)
    return script.apply(scores, x)


def functional(script, make_head):
    values = [_language_model(script) if script.chance(0.06) else _start(script)]
    for _ in range(script.between(1, 3)):
        block = None
        while block is None:
            block = script.weighted(_BLOCKS)(script, values[-1])
        values.append(block)
    ends = [values[-1], *([script.pick(*values)] if script.chance(0.25) else [])]
    ends = [_to_vector(script, x) if _wants_summary(script, x) else x for x in ends]
    outputs = [script.apply(make_head(x), x) for x in ends]
    inputs = list(script.inputs)
    kind = "parts.OwnStep" if script.chance(0.05) else "keras.Model"
    arguments = [nest if len(nest) > 1 else nest[0] for nest in (inputs, outputs)]
    script.lines.append(f"model = {call(kind, *arguments)}")
