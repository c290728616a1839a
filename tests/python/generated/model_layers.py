"""Random products, norms, dropouts, activations and rearrangements.

Each function takes the script and a value, and returns a `Layer` for it, or None if it has none.
"""

import math

from model_script import Code, Layer, call

_ACTIVATIONS = "relu relu relu tanh tanh sigmoid elu selu gelu swish mish softplus softsign hard_sigmoid"
_NEWER_ACTIVATIONS = """
    leaky_relu relu6 hard_silu celu hard_tanh log_sigmoid soft_shrink sparse_plus squareplus tanh_shrink
"""


def activation(script, probability=0.7):
    names = _ACTIVATIONS if script.is_legacy else _ACTIVATIONS + _NEWER_ACTIVATIONS
    return script.maybe(probability, *names.split())


def regularizer(script, probability=0.1):
    return script.maybe(probability, "l1", "l2", Code("keras.regularizers.L1L2(0.01, 0.02)"))


def constraint(script, probability=0.07):
    kind = script.maybe(probability, "MaxNorm(0.7)", "NonNeg()", "UnitNorm()", "MinMaxNorm(0.4, 0.8, 0.5)")
    return kind and Code(f"keras.constraints.{kind}")


def weight_options(script, kernel="kernel"):
    return {
        "use_bias": script.maybe(0.2, False),
        f"{kernel}_regularizer": regularizer(script),
        f"{kernel}_constraint": constraint(script),
        "bias_regularizer": regularizer(script, 0.04),
        "trainable": script.maybe(0.07, False),
    }


def dense(script, x, units=None):
    units = units or script.size()
    code = call(
        "layers.Dense",
        units,
        activation=activation(script),
        activity_regularizer=regularizer(script, 0.05),
        lora_rank=None if script.is_legacy else script.maybe(0.04, 1, 2),
        **weight_options(script),
    )
    return Layer(code, (*x.shape[:-1], units), keeps_mask=True)


def einsum_dense(script, x):
    few, many = script.between(1, 3), script.size()
    steps = None if x.open else x.shape[0]
    # The equation, the shape that the layer is told, the shape that it gives, and the axes of its bias.
    # Keras reverses the sizes that an ellipsis stands for, so it gets only one.
    forms = [("...x,xy->...y", many, (*x.shape[:-1], many), "y")] if x.rank <= 2 else []
    if x.rank == 1:
        forms += [("ab,bcd->acd", (few, many), (few, many), "cd"), ("ab,cb->ac", many, (many,), "c")]
    if x.rank == 2:
        forms += [("abc,cde->abde", (steps, few, many), (x.shape[0], few, many), script.pick("de", "e", "d"))]
    if x.rank == 2 and not x.open:
        forms += [
            ("abc,bcd->abd", (steps, many), (steps, many), "bd"),
            ("abc,bd->adc", (many, x.width), (many, x.width), "d"),
            ("abc,bcd->ad", many, (many,), "d"),
        ]
    if x.rank == 3:
        forms += [("abcd,cde->abe", (steps, many), (x.shape[0], many), "e")]
    if x.rank == 4:
        forms += [("abcde,cef->abdf", (steps, x.shape[2], many), (x.shape[0], x.shape[2], many), "df")]
    equation, told, shape, bias = script.pick(*forms)
    options = {"bias_axes": script.maybe(0.7, bias), "activation": activation(script)}
    return Layer(call("layers.EinsumDense", equation, told, **options), shape)


def embedding(script, ids, words, width):
    code = call(
        "layers.Embedding",
        words,
        width,
        mask_zero=ids.masked or None,
        embeddings_initializer=Code("keras.initializers.RandomNormal(stddev=0.7, seed=1)"),
        embeddings_regularizer=regularizer(script),
        embeddings_constraint=None if script.is_legacy else constraint(script),
        trainable=script.maybe(0.1, False),
    )
    return Layer(code, (*ids.shape, width), keeps_mask=True)


def norm(script, x):
    script.amplifies_noise = True
    # Keras takes a mask to cover all axes but the last.
    axes = [-1] if x.masked else [-1, -1, *range(1 + x.open, x.rank + 1)]
    axis = script.pick(*axes)
    affine = {"center": script.maybe(0.15, False), "scale": script.maybe(0.15, False)}
    batch = {"momentum": script.pick(0.5, 0.9), "trainable": script.maybe(0.15, False)}
    last_axes = list(range(script.between(1 + x.open, x.rank), x.rank + 1))
    groups = script.pick(*(count for count in range(1, x.width + 1) if x.width % count == 0), -1)
    moments = {"mean": 0.3, "variance": 2.0, "axis": Code("None")}
    choices = {
        call("layers.BatchNormalization", axis, **affine, **batch): 6,
        call("layers.BatchNormalization", renorm=True, **batch): 0.5,
        call("layers.LayerNormalization", script.pick(-1, axis, last_axes), **affine): 5,
        call("layers.GroupNormalization", groups, **affine): 0 if x.masked and script.is_legacy else 2,
        call("layers.RMSNormalization", epsilon=1e-3): 0 if script.is_legacy else 1.5,
        call("layers.UnitNormalization", script.pick(-1, last_axes)): 1 if x.width > 1 else 0,
        call("layers.Normalization", **moments): 0.5,
    }
    return Layer(script.weighted(choices), x.shape, keeps_mask=True)


def spectral_norm(script, x):
    units = script.size()
    inner = call("layers.Dense", units, activation=activation(script))
    code = call("layers.SpectralNormalization", inner, power_iterations=script.between(1, 2))
    return Layer(code, (*x.shape[:-1], units))


def dropout(script, x):
    rate, seed = script.dropout_rate(1), script.maybe(0.5, 1, 7)
    noise_shape = (None, *(script.pick(1, None) for _ in x.shape))
    choices = {
        call("layers.Dropout", rate, seed=seed): 5,
        call("layers.Dropout", rate, noise_shape=noise_shape, seed=seed): 1,
        call(f"layers.SpatialDropout{x.rank - 1}D", rate, seed=seed): 2 if 2 <= x.rank <= 4 else 0,
        call("layers.GaussianDropout", rate, seed=seed): 1,
        call("layers.GaussianNoise", rate, seed=seed): 1,
        call("layers.AlphaDropout", rate, seed=seed): 1,
    }
    return Layer(script.weighted(choices), x.shape, keeps_mask=True)


def pointwise(script, x):
    shared_axes = [axis for axis in range(1, x.rank) if script.chance(0.5) or (axis == 1 and x.open)]
    clipping = {
        "max_value": script.maybe(0.5, 0.8, 6.0),
        "negative_slope": script.maybe(0.5, 0.1),
        "threshold": script.maybe(0.3, 0.2),
    }
    choices = {
        call("layers.Activation", activation(script, 1)): 3,
        call("layers.ReLU", **clipping): 2,
        call("layers.LeakyReLU", script.pick(0.0, 0.2, 1.5)): 1,
        call("layers.ELU", script.pick(0.5, 1.0)): 1,
        call("layers.PReLU", shared_axes=shared_axes or None): 2,
        call("layers.Softmax", script.between(1, x.rank)): 0 if x.masked else 1,
        call("layers.Rescaling", 0.5, offset=-0.25): 0.5,
        call("layers.ActivityRegularization", l1=0.001, l2=0.002): 0.5,
        call("parts.Gate"): 1,
        call("parts.Positions", x.shape[0] + 8): 2 if x.rank == 2 and not x.open else 0,
    }
    return Layer(script.weighted(choices), x.shape, keeps_mask=True)


def rearrangement(script, x):
    if x.open:
        return None
    count = math.prod(x.shape)
    order = script.random.sample(range(x.rank), x.rank)
    rows = script.pick(*(size for size in range(1, 13) if count % size == 0))
    columns = script.pick(*(size for size in range(1, 13) if count // rows % size == 0))
    choices = [
        Layer(call("layers.Reshape", (rows, -1)), (rows, count // rows)),
        Layer(call("layers.Reshape", (rows, columns, -1)), (rows, columns, count // rows // columns)),
    ]
    if x.rank == 1:
        choices += [Layer(call("layers.RepeatVector", rows + 1), (rows + 1, count))] * 2
    else:
        permuted = tuple(x.shape[axis] for axis in order)
        choices += [Layer(call("layers.Permute", [axis + 1 for axis in order]), permuted), flatten(x)]
    return script.pick(*choices)


def flatten(x):
    return Layer(call("layers.Flatten"), (math.prod(x.shape),))
